"""Running sums over the repeats, from which means and their Monte Carlo errors follow."""

from dataclasses import dataclass

import numpy as np

from ratiocore.arrays import Floats
from ratiocore.simulation.trials import Term


@dataclass
class Tally:
    """One scenario's terms, by contender, `Term` and domain. Repeats are added in their order."""

    sums: Floats
    squares: Floats
    products: Floats  # with TRUE
    overall: Floats  # of the domain `all`: by repeat, contender and term

    @classmethod
    def empty(cls, contenders: int, domains: int) -> "Tally":
        shape = contenders, len(Term)
        return cls(*np.zeros((3, *shape, domains)), np.zeros((0, *shape)))  # type: ignore[call-arg]

    @property
    def repeats(self) -> int:
        return len(self.overall)

    def add(self, terms: Floats) -> None:
        self.sums += terms
        self.squares += terms**2
        self.products += terms * terms[:, Term.TRUE, None]
        self.overall = np.concatenate([self.overall, terms[None, :, :, 0]])

    def _error_of_mean(self, squared_deviations: Floats) -> Floats:
        pairs = self.repeats * (self.repeats - 1) or np.nan
        return np.sqrt(np.maximum(squared_deviations, 0) / pairs)

    def mean(self, term: Term) -> tuple[Floats, Floats]:
        """The term's mean over the repeats, and its standard error."""
        mean = self.sums[:, term] / self.repeats
        return mean, self._error_of_mean(self.squares[:, term] - self.repeats * mean**2)

    def relative(self, term: Term) -> tuple[Floats, Floats]:
        """R = Σa / Σb, for a the term and b TRUE; and its standard error, that of (a − R·b) / b̄."""
        true = np.where(self.sums[:, Term.TRUE] > 0, self.sums[:, Term.TRUE], np.nan)
        ratio = self.sums[:, term] / true
        squares = self.squares[:, term] - 2 * ratio * self.products[:, term]
        squares += ratio**2 * self.squares[:, Term.TRUE]
        seen_twice = np.where(self.sums[:, Term.SCORED] > 1, 1, np.nan)
        return ratio, seen_twice * self._error_of_mean(squares) * self.repeats / true
