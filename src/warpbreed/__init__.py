"""Evolutionary computation and genetic programming on GPUs and CPUs.

The public names are listed in `__init__.pyi`. To follow a table to its formula, start at
`estimators/regressor.py`. To follow a function to its optimum, start at `optimize/minimize.py`.
"""

import lazy_loader

from warpbreed.version import VERSION

__version__ = VERSION

# Imported on first use: scikit-learn takes a second to load, and `--help` needs none of them.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
