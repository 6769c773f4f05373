"""Where the tests find their files."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT / "tests" / "samples"  # a stored file of each format version
EZ_PROGRAMS = ROOT / "tests" / "easea" / "programs"
