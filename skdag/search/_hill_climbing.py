"""The search of mDAG (Zhong et al., 2020)."""

from dataclasses import replace
from numbers import Integral

import numpy as np
from sklearn.utils import check_scalar

from skdag._kernels.parents import SIZE, has_detour
from skdag._posterior.chains import ChainState, run_chain, sample_posteriors
from skdag._posterior.prior import bic_prior
from skdag._posterior.scoring import Fits, Weighting, quick_score, score_sets
from skdag._posterior.space import Space, members, to_dag
from skdag.data import Dataset
from skdag.search._base import Problem, Search, Structure
from skdag.search._skeleton import find_skeleton

_LEAST_GAIN = 1e-3  # above the error of a logit fit's last step


class HillClimbing(Search):
    """Orient a skeleton by greedy search on BIC, as mDAG does.

    From the empty graph, it adds, deletes or reverses the skeleton edge that lowers the summed BIC
    of the node models most, until none does. The probabilities come from Markov chains over the
    DAGs within the skeleton, each weighted by its BIC.

    Parameters
    ----------
    n_sweeps : int, default=None
        How often each chain visits every node. None chooses by the size of the graph.

    Examples
    --------
    >>> from skdag import MixedDAG
    >>> from skdag.datasets import make_mixed_dag
    >>> from skdag.search import HillClimbing
    >>> study = make_mixed_dag(500, 8, 8, random_state=0)
    >>> model = MixedDAG(search=HillClimbing()).fit(study.frame)
    >>> bool((model.adjacency_ <= model.skeleton_).all())
    True
    """

    def __init__(self, n_sweeps: int | None = None) -> None:
        self.n_sweeps = n_sweeps

    def search(self, problem: Problem) -> Structure:
        """Find a graph and the probability of each arrow."""
        if self.n_sweeps is not None:
            check_scalar(self.n_sweeps, "n_sweeps", Integral, min_val=1)
        data, skeleton = problem.data, find_skeleton(problem)
        space = Space.within(skeleton.pairs, data, problem.constraints)
        weighting = Weighting(Fits(data), bic_prior(data, space))
        graph = _climb(data, space, weighting)

        seeds = np.random.default_rng(problem.seed).integers(2**62, size=2).tolist()
        states = [ChainState(graph, seed) for seed in seeds]
        n_sweeps = self.n_sweeps or max(300, 20000 // data.n_nodes)
        states = problem.workers.map("Warming up", run_chain, states, data, space, weighting, n_sweeps // 4, 0.4)
        posteriors, agreement = sample_posteriors(data, space, weighting, states, n_sweeps, problem.workers)
        return Structure(to_dag(graph), posteriors, *skeleton, chain_agreement=agreement)


def _climb(data: Dataset, space: Space, weighting: Weighting) -> np.ndarray:
    """Return the graph at which no single change raises the score."""
    quick = quick_score(data, space, 0.0, 0.0)
    score = weighting.scorer(data, space, quick.work)
    nodes, parents = space.choices.nonzero()
    slots = {arrow: slot for slot, arrow in enumerate(zip(parents.tolist(), nodes.tolist(), strict=True))}
    mirrors = np.array([slots.get((node, parent), -1) for parent, node in slots], dtype=np.int64)
    graph, held = space.empty.copy(), np.zeros(len(slots), dtype=bool)
    gains = np.full(len(slots) + 1, -np.inf)  # of toggling each slot; the last stands for none

    def toggled(slot: int) -> np.ndarray:
        row, n_required = graph[nodes[slot]].copy(), space.empty[nodes[slot], SIZE]
        optional = sorted(set(members(row)[n_required:]) ^ {int(parents[slot])})
        row[SIZE] = n_required + len(optional)
        row[n_required : row[SIZE]] = optional
        return row

    def rescore(node: int) -> None:
        own = np.arange(*space.choices.indptr[node : node + 2])
        width = data.widths[list(members(graph[node]))].sum()
        has_room = width + data.widths[parents[own]] <= quick.max_columns
        has_room &= graph[node, SIZE] < graph.shape[1] - 2
        gains[own] = -np.inf
        own = own[held[own] | has_room]
        sets = np.array([*map(toggled, own), graph[node]])
        scores, _ = score_sets(score, np.full(len(sets), node), sets)
        gains[own] = scores[:-1] - scores[-1]

    def reaches(source: int, node: int, stack: list[int]) -> bool:
        seen = set(stack)
        while stack and source not in seen:
            ancestor = stack.pop()
            new = set(members(graph[ancestor])) - seen if ancestor < data.n_nodes else set()
            seen |= new
            stack.extend(new)
        return source in seen

    def best_move() -> list[int]:
        reversals = np.where(held, gains[:-1] + gains[mirrors], -np.inf)
        moves = np.concatenate([gains[:-1], reversals, [_LEAST_GAIN]]).round(6)
        while (move := int(moves.argmax())) < 2 * len(slots):
            slot, moves[move] = move % len(slots), -np.inf
            parent, node = int(parents[slot]), int(nodes[slot])
            if move >= len(slots):
                if not reaches(parent, node, [p for p in members(graph[node]) if p != parent]):
                    return [slot, mirrors[slot]]
            elif held[slot] or not reaches(node, parent, [parent]):
                return [slot]
        return []

    for node in range(data.n_nodes):
        rescore(node)
    while changes := best_move():
        for slot in changes:
            graph[nodes[slot]], held[slot] = toggled(slot), not held[slot]
            rescore(nodes[slot])
    return graph
