"""Running a policy on an A1's motors. None of this needs torch or a simulator. It has never run on hardware."""
