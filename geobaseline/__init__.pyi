# lazy-loader reads these imports at run time, and type checkers read them statically.
from .backup import back_up as back_up
from .comparing import compare as compare
from .comparing import score as score
from .core.errors import InputError as InputError
from .exporting import export as export
from .exporting import tables as tables
from .fetching import fetch as fetch
from .importing import add_items as add_items
from .importing import import_items as import_items
from .launching import extend as extend
from .launching import launch as launch
from .links import make_links as make_links
from .locating import locate as locate
from .machine_runs import add_predictions as add_predictions
from .payments.account import compensate as compensate
from .payments.account import set_budget as set_budget
from .payments.execution import pay as pay
from .payments.execution import plan_payment as plan_payment
from .payments.quotes import quote as quote
from .reporting import report as report
from .study import Study as Study

__version__: str
