"""Built-in data, which need no network."""

from .cohort import cohort, cohort_shift, cohort_truth
from .insurance import demo, health_insurance, insurance_targets
from .surgery import recurrence
from .voters import electorate, poll

__all__ = [
    "cohort",
    "cohort_shift",
    "cohort_truth",
    "demo",
    "electorate",
    "health_insurance",
    "insurance_targets",
    "poll",
    "recurrence",
]
