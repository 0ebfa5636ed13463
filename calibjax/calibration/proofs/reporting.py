"""From what was proved to a report, with its witness and its certificate."""

import math
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from calibjax.calibration.engines import minimisers
from calibjax.calibration.problem import Problem
from calibjax.calibration.proofs import certificates, small
from calibjax.calibration.proofs.clashes import Clash
from calibjax.calibration.proofs.decision import Decision
from calibjax.calibration.proofs.existence import Remedy
from calibjax.calibration.proofs.prover import Miss, Proof, always_best_proof
from calibjax.calibration.proofs.question import Question
from calibjax.calibration.proofs.table import stated_decoder
from calibjax.calibration.report import Report
from calibjax.calibration.witness import ExactWitness, Witness
from calibjax.decoders import BoundDecoder
from calibjax.exact import integers
from calibjax.exact.budget import Budget
from calibjax.solvers.precision import in_float64
from calibjax.surrogates import CodeSurrogate

_ANY = {"rule": "any"}
_WORK_TO_CERTIFY_A_SWEEP = 2


def of_decision(problem: Problem, decision: Decision, decode: BoundDecoder | None) -> Report | None:
    """None if the decision leaves the verdict open."""
    question, found, proof = decision.question, decision.existence, decision.proof
    if decode is None and isinstance(found, Remedy):
        proof = found.proof
    if proof is None and not decision.fails:
        return None
    # The verdict is settled, and what is left to do is small beside what settled it.
    question.budget.left, question.budget.watcher = math.inf, None
    report = Report(verdict="calibrated", problem=problem, method="", assumptions=question.psi.assumptions)
    if proof and not proof.regret:
        evidence: dict[str, Any] = {"bound": proof} if decode else {"remedy": proof}
        certificate = certificates.build(problem, question, proof.decoder if decode else _ANY, **evidence)
        report = replace(
            report, method=proof.reason, evidence=certificate, exact_worst_regret=Fraction(0) if decode else None
        )
        return with_existence(report, decision, decode)
    if proof and not decision.fails:
        method = "the method does not fail by more than the loss's entries could owe to rounding"
        advice = "If the costs are rounded, give them as fractions or by name. If not, the failure may be real."
        report = replace(report, verdict="no_counterexample", method=method, advice=advice, regret_bound=proof.regret)
        return with_existence(replace(report, exact_worst_regret=decision.worst_regret), decision, decode)
    return with_existence(_refutation(report, decision, decode), decision, decode)


def with_existence(report: Report, decision: Decision, decode: BoundDecoder | None) -> Report:
    """Add whether any decoder works and, if one does, which."""
    found, question = decision.existence, decision.question
    if report.verdict == "calibrated" and decode is not None:
        return replace(report, decoder_exists=True, working_decoder=decode)
    if isinstance(found, Clash) and report.witness and report.witness.others:
        advice = "Try a strictly proper loss, such as --binary logistic, with --decoder plug-in or coupling."
        if question.code is None:
            advice = "No decoder can repair this. Try --surrogate quadratic, which is calibrated for every loss."
        if question.is_proper:
            advice = "This code loses what the loss needs. Try --code low-rank, or run calibjax design."
        return replace(report, decoder_exists=False, advice=advice)
    if not isinstance(found, Remedy) or (found.proof.regret and report.regret_bound):
        return report
    name, working = found.decoder.name, found.decoder.bind(question.loss, question.psi)
    if found.proof.regret:
        return replace(report, advice=f"Try --decoder {name}, which fails by no more than rounding.")
    advice = f"Use --decoder {name}, which is proved to be calibrated here."
    return replace(report, decoder_exists=True, working_decoder=working, advice=advice)


def trivial(problem: Problem, decode: BoundDecoder, allowed: list[int], reason: str) -> Report:
    """For a decoder whose every prediction is best for every label."""
    proof = always_best_proof(allowed, reason)
    question = Question(problem.loss, problem.surrogate, Budget())
    evidence: dict[str, Any] = {"remedy": proof} if problem.decoder == "any" else {"bound": proof}
    certificate = certificates.build(problem, question, _ANY if "remedy" in evidence else proof.decoder, **evidence)
    return Report(
        verdict="calibrated",
        problem=problem,
        method=reason,
        decoder_exists=True,
        working_decoder=decode,
        exact_worst_regret=None if "remedy" in evidence else Fraction(0),
        evidence=certificate,
    )


def with_swept_certificate(report: Report, decision: Decision, decode: BoundDecoder) -> Report:
    """A sweep's exact witness is a proof too."""
    question, witness = decision.question, report.witness
    if witness is None or witness.exact is None:
        return report
    with question.budget.granted(_WORK_TO_CERTIFY_A_SWEEP), question.budget.attempt():
        decoder, x = stated_decoder(question, decode), witness.exact.u or witness.exact.probabilities or ()
        counts, signs = integers.whole(witness.exact.p)[0], None
        if decoder == {"rule": "vote"}:
            middle = Fraction(question.is_proper, 2)
            signs = tuple((value > middle) - (value < middle) for value in x)
        if decoder and 0 not in (signs or ()):
            miss = Miss(counts, x, witness.prediction, witness.exact.target_regret, witness.relies_on_tie, signs)
            certificate = certificates.build(report.problem, question, decoder, witness=miss, remedy=_remedy(decision))
            return replace(report, evidence=certificate)
    return report


def _refutation(report: Report, decision: Decision, decode: BoundDecoder | None) -> Report:
    question, miss, nearby = decision.question, decision.miss, decision.fails_nearby
    worst_regret = decision.worst_regret
    if miss and decision.prover:
        bound = {} if worst_regret is None else {"bound": decision.proof, "worst": decision.worst}
        evidence: dict[str, Any] = {"witness": miss, "remedy": _remedy(decision), **bound}
        certificate = certificates.build(report.problem, question, decision.prover.decoder, **evidence)
    else:
        assert isinstance(decision.existence, Clash)
        miss, worst_regret = _from_clash(question, decision.existence, decode), None
        certificate, nearby = certificates.build(report.problem, question, _ANY, witness=miss), not miss.tied
    return replace(
        report,
        verdict="not_calibrated",
        method="a counterexample in rational arithmetic",
        witness=_witness(question, miss, nearby),
        exact_worst_regret=worst_regret,
        evidence=certificate,
        advice="Try --decoder any with a larger --budget, to learn whether another decoder works.",
    )


def _remedy(decision: Decision) -> Proof | None:
    found = decision.existence
    return found.proof if isinstance(found, Remedy) and not found.proof.regret else None


def _from_clash(question: Question, clash: Clash, decode: BoundDecoder | None) -> Miss:
    """Whatever a decoder predicts at the shared minimiser is wrong for one of the two distributions."""
    x, misses = question.minimiser(small.mixed(clash.first, clash.second)), []
    ties, everything = None, range(question.loss.predictions)
    if (
        decode
        and decode.principle == "minimax"
        and all(
            max(question.regret(counts, t) for counts in clash.both_ways[0]) > question.negligible for t in everything
        )
    ):
        # Each prediction is wrong at some vertex that these scores are optimal for, so no list of vertices is needed.
        ties = np.ones(len(everything), dtype=bool)
    elif decode:
        ties = in_float64(decode.ties, _scores(question, x))
    for counts, other in clash.both_ways:
        winners = question.best(other) if ties is None else ties
        prediction = int(np.argmax(question.regrets(counts) * winners))
        if regret := question.regret(counts, prediction) * bool(winners[prediction]):
            tied = bool(winners[question.best(counts)].any())
            misses.append(Miss(counts, x, prediction, regret, tied, others=(other,)))
    return max(misses, key=lambda miss: (not miss.tied, miss.regret))


def _scores(question: Question, x: tuple[Fraction, ...]) -> np.ndarray:
    if isinstance(question.psi, CodeSurrogate) and question.is_proper:
        return minimisers.to_scores(question.psi.binary, "probabilities", list(x))
    return np.array(x, dtype=float)


def _witness(question: Question, miss: Miss, fails_nearby: bool) -> Witness:
    p, *others = (integers.shares(counts) for counts in (miss.counts, *miss.others))
    scores, probabilities = (None, miss.x) if question.is_proper else (miss.x, None)
    return Witness(
        p=np.array(p, dtype=float),
        u=_scores(question, miss.x),
        prediction=miss.prediction,
        best=_best(question, miss.counts),
        target_regret=float(miss.regret),
        surrogate_regret=0.0,
        relies_on_tie=miss.tied,
        fails_nearby=fails_nearby,
        exact=ExactWitness(p, miss.regret, scores, probabilities, tuple(others)),
        others=tuple(np.array(other, dtype=float) for other in others),
        best_for_others=tuple(_best(question, counts) for counts in miss.others),
    )


def _best(question: Question, counts: integers.Integers) -> tuple[int, ...]:
    return tuple(np.flatnonzero(question.best(counts)).tolist())
