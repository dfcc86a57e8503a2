"""Our own engine, for this one robot. docs/engine.md gives the method."""
