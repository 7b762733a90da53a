"""The schema of `summary.json`, which is also the result of `report`, `compare` and `score`.

Users' scripts read these keys, so none may be renamed. Distances are in kilometres, proportions
range from 0 to 1, and None stands for a value that the data do not determine.
"""

from typing import Literal, NotRequired, TypedDict

from geobaseline.corpus.conditions import ConditionName
from geobaseline.corpus.items import TextField

type HumanBaseline = Literal["best", "second_best", "single", "consensus"]
"""A way to score an item's answers. `best` and `second_best` are selected with the ground truth."""

type Case = Literal[
    "human_better", "machine_better", "both_succeed", "both_fail", "undecided", "already_solved"
]
"""The outcome of an item's best answer against a system's prediction (2013 paper, section 7)."""

type Interval = list[float | None]
"""The lower and upper limit of a 95% confidence interval. An unbounded limit is None."""


class Accuracy(TypedDict):
    """Statistics of `n` errors, of which `missing` have no prediction and count as failures."""

    n: int
    missing: int
    median_km: float | None  # None if half or more are missing.
    within_km: dict[str, float | None]  # Proportions by threshold: "0.01", "0.05", ... "2500".


class AccuracyIntervals(TypedDict):
    """The interval of each statistic of a `ScoredAccuracy`."""

    median_km: Interval
    success: Interval
    within_km: dict[str, Interval]


class ScoredAccuracy(Accuracy):
    """An accuracy under one condition, with its success rate and intervals."""

    success: float | None  # The proportion within the condition's `success_km`.
    ci95: AccuracyIntervals


class PairedTestIntervals(TypedDict):
    """The interval of a `PairedTest`."""

    machine_closer: Interval


class PairedTest(TypedDict):
    """A two-sided sign test of a system against a human baseline, on `n` pairs of errors."""

    n: int
    machine_closer: float | None
    human_closer: float | None
    ci95: PairedTestIntervals
    p: float | None
    p_holm: float | None  # `p` after Holm's correction.


class MachineAccuracy(ScoredAccuracy):
    """A system's accuracy under one condition, and its comparison with the workers."""

    beats_best: float | None  # The proportion of items where it is closer than the best answer.
    beats_second_best: float | None
    cases: dict[Case, int]
    against: dict[HumanBaseline, PairedTest]


class TeamRuleAccuracy(ScoredAccuracy):
    """The accuracy of the cross-validated choice between the consensus and the primary system."""

    machine_chosen: float | None


class TeamSummary(TypedDict):
    """Combinations of the workers and the primary system. Oracles select with the ground truth."""

    rule: TeamRuleAccuracy | None  # None if there are too few items or uploaders to fit it.
    oracle: ScoredAccuracy  # The closer of the consensus and the system.
    oracle_with_best: ScoredAccuracy  # The closer of the best answer and the system.


class SubsampleAccuracy(TypedDict):
    """The median error and success rate of subsampled answers."""

    median_km: float
    success: float


class WorkerCountAccuracy(TypedDict):
    """The accuracy on `n` items when `workers` answers are sampled for each."""

    workers: int
    n: int
    machine_median_km: float | None  # Of the primary system, on the same items.
    best: SubsampleAccuracy
    consensus: SubsampleAccuracy


class DensityBandAccuracy(TypedDict):
    """The accuracy on the items whose one-degree cells have similar amounts of training data."""

    training_items: str  # The band's label, such as "101–400".
    machine: Accuracy  # Of the primary system.
    consensus: Accuracy


class AgreedFailure(TypedDict):
    """An item where `agreeing` of its `answers` failed near the coordinates `lat`, `lon`."""

    id: str
    agreeing: int
    answers: int
    lat: float
    lon: float
    error_km: float


class IncompleteItem(TypedDict):
    """An item with too few counted `answers`, which is excluded from every comparison."""

    id: str
    answers: int
    best_km: float | None


class AnswersPerItem(TypedDict):
    """The distribution of the number of counted answers per item."""

    min: int | None
    mean: float | None
    max: int | None


class ConditionSummary(TypedDict):
    """All statistics of one condition, on the `n` items that have their required answers."""

    n: int
    answers: int
    workers: int
    answers_per_item: AnswersPerItem
    success_km: float
    failure_km: float
    primary_system: str | None
    humans: dict[HumanBaseline, ScoredAccuracy]
    machines: dict[str, MachineAccuracy]  # By system name, with the primary system first.
    team: TeamSummary | None
    by_workers: list[WorkerCountAccuracy]
    cues: dict[Case | Literal["all"], dict[str, int]]  # Answer counts by case, then by cue.
    agreed_but_wrong: list[AgreedFailure]
    left_short: list[IncompleteItem]
    by_density: list[DensityBandAccuracy]


type ConditionSummaries = dict[ConditionName, ConditionSummary]


class SystemSummary(TypedDict):
    """What the report states about one system."""

    name: str
    inputs: list[str]  # Its modalities; ["none"] for a chance baseline; empty if unknown.
    facts: dict[str, object]  # The JSON form of what its `fit` returned.
    left_out: str  # The reason why it could not run, or "".
    conditions: list[ConditionName]


class PassRateIntervals(TypedDict):
    """The interval of a `PassRate`, or None if no worker was graded."""

    pass_rate: Interval | None


class PassRate(TypedDict):
    """How many of the `workers` who finished the qualification test `passed` it."""

    workers: int
    passed: int
    pass_rate: float | None
    ci95: PassRateIntervals


class QualificationItem(TypedDict):
    """The accuracy of one cohort's `n` answers to one qualification item."""

    id: str
    cohort: str
    n: int
    median_km: float | None
    within_pass_km: float


class QualificationTime(TypedDict):
    """One graded worker's median error and median time per answer in the qualification test."""

    worker: str
    cohort: str
    passed: bool
    median_km: float
    median_seconds: float


class QualificationSummary(PassRate):
    """The results of the qualification test, overall and by cohort."""

    pass_km: float
    cohorts: dict[str, PassRate]
    cohort_sizes: dict[str, int]  # Includes pilot workers, who are not graded.
    items: list[QualificationItem]
    times: list[QualificationTime]
    time_error_correlation: float | None  # Spearman's, over `times`.


class WorkerQuality(TypedDict):
    """One worker's counted answers, and the proportion of them that matches each flag."""

    worker: str
    answers: int
    median_km: float | None
    median_seconds: float | None
    haste: float | None
    unplayed: float | None
    repeated: float | None
    exact: float | None
    flags: str  # The names of the raised flags, comma-separated.


class Exclusion(TypedDict):
    """The `answers` of one worker that the researcher excluded for one reason."""

    worker: str
    reason: NotRequired[str]  # Absent from a public report.
    answers: int


class Incident(TypedDict):
    """A step that a worker could not or would not answer."""

    id: str
    worker: str
    condition: ConditionName
    kind: str


class PaperCondition(TypedDict):
    """The figures that the 2013 paper gives for one condition."""

    beats_best: float
    beats_second_best: NotRequired[float]
    cases: dict[Case, int]


class PaperResults(TypedDict):
    """The published figures of Choi et al. (2013), on `n` other videos."""

    citation: str
    note: str
    n: int
    pass_rate: float
    conditions: dict[ConditionName, PaperCondition]


class StudyDesign(TypedDict, total=False):
    """The settings and counts that the methods paragraph states. Unknown ones are absent."""

    text: list[TextField]  # The text fields shown to workers.
    recruiters: list[str]
    items_per_hit: int | None
    reward: str  # Formatted with its currency, or "" if nothing was paid.
    withdrawn_workers: int
    qualified_by_hand: int
    qualification_items: int
    pass_count: int
    pass_km: float


class HolmFamilySizes(TypedDict):
    """The number of paired tests in each family that Holm's correction is applied to."""

    all: int
    primary: int


class Statistics(TypedDict):
    """The numbers of a `Summary`, from which its prose is generated."""

    title: str
    simulated: bool
    items: int
    items_unanswered: int
    uploaders: int
    workers: int
    answers: int  # Counted answers.
    answers_not_counted: int
    answers_wanted: int | None  # Required per item and condition; None accepts any number.
    training_items: int | None
    tests: HolmFamilySizes
    design: StudyDesign
    conditions: ConditionSummaries
    systems: dict[str, SystemSummary]
    qualification: QualificationSummary | None
    worker_quality: list[WorkerQuality]
    exclusions: list[Exclusion]
    incidents: list[Incident]
    paper_2013: PaperResults


class Summary(Statistics):
    """The content of `summary.json`."""

    public: bool
    findings: list[str]  # One paragraph per entry.
    methods: str
