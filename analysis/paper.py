"""The published results of Choi et al. 2013, which come from other videos, workers and systems."""

from geobaseline.analysis.summary_types import PaperResults

CITATION = (
    "J. Choi, H. Lei, V. Ekambaram, P. Kelm, L. Gottlieb, T. Sikora, K. Ramchandran and "
    "G. Friedland. Human vs Machine: Establishing a Human Baseline for Multimodal Location "
    "Estimation. ACM Multimedia, 2013. doi:10.1145/2502081.2502123"
)

PAPER_RESULTS: PaperResults = {
    "citation": CITATION,
    "note": "From other videos: 1,000 Flickr videos of the MediaEval 2010 Placing Task.",
    "n": 1000,
    "pass_rate": 84 / 290,
    "conditions": {
        # Under audio, the paper counts the system's successes at 100 km and the workers' at 150 km.
        "audio": {"beats_best": 0.164, "cases": {"human_better": 62, "machine_better": 10}},
        "av": {"beats_best": 0.255, "cases": {"human_better": 179, "machine_better": 81}},
        "avt": {
            "beats_best": 0.41,
            "beats_second_best": 0.6,
            "cases": {"human_better": 162, "machine_better": 39, "both_fail": 26},
        },
    },
}
