from tert_zoo.cli import main

raise SystemExit(main())
