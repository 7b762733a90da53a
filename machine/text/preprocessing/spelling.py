"""Corrects misspelled words against a vocabulary of names, by edit distance."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import batched

import numpy as np
from rapidfuzz.distance import OSA
from rapidfuzz.process import cdist

MIN_WORD_LENGTH, MAX_WORD_LENGTH = 6, 30
MIN_LENGTH_FOR_TWO_EDITS = 11
WORDS_PER_BATCH = 2000


class SpellingCorrector:
    """A corrector over normalized `names`. Among equally close names, the earliest wins."""

    def __init__(self, names: Iterable[str]) -> None:
        # Errors in the first letter are rare, so only names with the same initial are compared.
        self._names_by_initial: dict[str, list[str]] = defaultdict(list)
        for name in dict.fromkeys(names):
            if MIN_WORD_LENGTH - 1 <= len(name) <= MAX_WORD_LENGTH:
                self._names_by_initial[name[0]].append(name)

    def correct_words(self, words: Iterable[str]) -> dict[str, str]:
        """Map each of `words` that is one edit from a name (two, if it is long) to that name.

        A transposition counts as one edit. Exact matches and unmatched words are omitted.
        """
        groups = defaultdict(list)
        for word in dict.fromkeys(words):
            has_valid_length = MIN_WORD_LENGTH <= len(word) <= MAX_WORD_LENGTH
            if has_valid_length and word[0] in self._names_by_initial and word.isalpha():
                max_edits = 2 if len(word) >= MIN_LENGTH_FOR_TWO_EDITS else 1
                groups[word[0], max_edits].append(word)
        corrections = {}
        for (initial, max_edits), group in groups.items():
            names = self._names_by_initial[initial]
            for batch in batched(group, WORDS_PER_BATCH, strict=False):
                distances = cdist(
                    batch, names, scorer=OSA.distance, score_cutoff=max_edits, dtype=np.int8
                )
                for word, name_index, distance in zip(
                    batch, distances.argmin(1), distances.min(1), strict=True
                ):
                    if 0 < distance <= max_edits:
                        corrections[word] = names[name_index]
        return corrections
