"""The Python API, which the command line and the console also call.

`__init__.pyi` lists the exported names. Each is imported on first use, so that importing this
package loads no heavy library.
"""

import lazy_loader

__version__ = "0.2.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
