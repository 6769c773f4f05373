"""The formula search from end to end: checks, feature screening, the run, and the fronts."""

import contextlib
import itertools
import time
from collections.abc import Callable, Sequence
from functools import partial

from warpbreed.devices.base import Device
from warpbreed.devices.selection import choose_device
from warpbreed.engine.driver import RunContext, Runner, drive, open_run
from warpbreed.engine.loop import INTERRUPTED, RunOutcome
from warpbreed.engine.progress import Progress
from warpbreed.engine.stopping import Limits, Status, TimeBudget
from warpbreed.errors import InputError, check_int, warn
from warpbreed.expressions.custom_operators import definition_text, parse_operators
from warpbreed.expressions.printing import name_text
from warpbreed.fitness.losses import AUTO, loss_text
from warpbreed.machine.instructions import MAX_COLUMNS
from warpbreed.symbolic.constraints.contradictions import contradiction_notes
from warpbreed.symbolic.constraints.search_space import build_search_space
from warpbreed.symbolic.constraints.shape_options import shape_proof, with_required_shape
from warpbreed.symbolic.data.gaps import Subset, TableWithGaps
from warpbreed.symbolic.data.preprocessing import preprocess
from warpbreed.symbolic.model import SOFTMAX, FeatureUsage, FitResult, TargetModel, TrainingData
from warpbreed.symbolic.multiclass.fronts import joint_share, softmax_fronts
from warpbreed.symbolic.options import FitOptions
from warpbreed.symbolic.parametric.profiles import with_profiled_pick
from warpbreed.symbolic.refine.selection import usual_pick_seconds
from warpbreed.symbolic.search import multi_target
from warpbreed.symbolic.search.available_cases import AvailableCasePick, SubsetFront
from warpbreed.symbolic.search.feature_screening import (
    MAX_UNSCREENED_COLUMNS,
    FeatureScreener,
    ScreenedFeatures,
)
from warpbreed.symbolic.search.linear_baseline import offer_notes
from warpbreed.symbolic.search.multi_target import (
    FormulaSearchSpec,
    FormulaSummary,
    merge_islands,
    subset_searches,
)
from warpbreed.symbolic.search.target_search import TargetSearch
from warpbreed.symbolic.search.variables import search_variables
from warpbreed.symbolic.search.warm_start import checkpoint_for, subsets_to_search
from warpbreed.text import counted

_MAX_DESCRIBED = 3  # targets, in the progress
_SCREENING_FRACTION = 0.5  # of the time and the evaluations, at most


def find_formulas(
    data: TrainingData,
    options: FitOptions,
    previous: FitResult | None = None,
    note: Callable[[str], None] = warn,
    started: float | None = None,
    limits: Limits | None = None,
) -> FitResult:
    """Search for a front of formulas for each target. `warm_start` goes on from `previous`.

    `note` is told which rows and columns were left out for their gaps, if the table contradicts the
    shape, and if a linear formula predicts better than the pick. `max_time` counts from when the
    user `started` to wait. `limits` replace those of the options.
    """
    started = started or time.perf_counter()
    if (columns := data.features.shape[1]) > MAX_COLUMNS:
        raise InputError(f"The table has {columns:,} columns. Keep at most {MAX_COLUMNS:,}.")
    operators, loss = parse_operators(options.operators), loss_text(options.loss)
    run_options, population = options.run_options(), options.population
    limits = limits or Limits.from_options(run_options)
    if population is not None:
        population = check_int("population", population, 2)
    if options.islands and options.islands.algorithms is not None:
        raise InputError("A formula search has one algorithm. Leave the islands' algorithms out.")
    given, (data, validation) = data, preprocess(data, options)
    proof = shape_proof(options.shape, given, data.inputs.features)
    settings = options.as_json([definition_text(operator.name) for operator in operators], loss)
    variables = search_variables(data, options)
    data, validation = variables.shifted(data), validation and variables.shifted(validation)
    options = with_required_shape(variables.options, proof, variables.data, variables.searched)
    template = build_search_space(data, 0, options, operators).template
    table = TableWithGaps(data, validation, template.columns if template else ())
    subsets = subsets_to_search(table.subsets(MAX_UNSCREENED_COLUMNS), options)
    targets, outputs = subset_searches(subsets, options), len(data.targets)
    usual = usual_pick_seconds(len(data.values), bool(data.classes))
    limits = limits.before_pick(outputs * usual * (1 + (len(subsets) > 1) / 2))
    previous = variables.translated(previous) if options.warm_start else None
    checkpoint = checkpoint_for(subsets, options, settings, previous)
    if previous and checkpoint and checkpoint.saved_state:  # the same search continues
        limits, previous = limits.after(previous.models[0].run.history[-1]), None
    earlier = previous.models if previous and len(previous.models) == outputs else None
    for text in (*table.sparse_notes(), *contradiction_notes(proof, variables.data)):
        note(text)

    progress = Progress(limits, options.verbose)
    with open_run(run_options, limits, checkpoint) as run, progress:
        run.started = started
        if targets[0].is_wide:
            progress.log(f"Screening {len(data.inputs.features):,} columns for significant ones.")
            # Beside a cluster, this machine need not have the workers' device.
            name = "auto" if options.islands and options.islands.client else options.device
            with choose_device(name, options.n_jobs) as device:
                _screen_features(device, subsets[0].training, targets, population, run)
                run.started += device.compile_seconds + run.history.status.seconds
        for target in targets:
            target.prepare(run.seed)
        if loss == AUTO and any(target.data.is_relative for target in targets):
            progress.log("The target spans many orders of magnitude, so errors are relative.")
        budget = run.evaluations_left
        spec = FormulaSearchSpec(table, subsets, options, targets, run.seed, budget, earlier)
        outcome, summaries = _search(spec, run, progress)
        time_left = limits.pick_budget(outcome.status)
    picks = [
        AvailableCasePick(table, subsets, targets[output::outputs], output, options, run.seed)
        for output in range(outputs)
    ]
    compete = partial(softmax_fronts, table=table, variables=variables, seed=run.seed)
    with progress.waiting("Tidying the formulas and choosing one."):
        share = joint_share(outputs if data.classes else 0)
        fronts, outcome = _build_fronts(picks, compete, outcome, time_left, share)
    classes, shared = data.classes, {n for each in fronts if each.is_softmax for n in each.columns}
    if classes and fronts[0].is_softmax:
        classes = classes._replace(link=SOFTMAX)
    for output, found in enumerate(fronts):
        for text in table.rows_notes(output, found.picked.formula, found.subset.rows):
            note(text)
        for text in offer_notes(found.front, data.targets[output], options):
            note(text)
    if measured := fronts[0].front.measured_rows:
        warn(f"To stop quickly, the errors were measured on {measured:,} of the rows.")
    inputs = data.inputs_for(entry.formula for found in fronts for entry in found.front.entries)
    models = [
        TargetModel(
            inputs=inputs,
            target=name,
            front=front.entries,
            pick=front.pick,
            loss=front.loss,
            rows=len(subset.training.values) + front.held_back_wild_rows,
            settings=settings,
            seed=run.seed,
            population=summaries[0].population,
            device=",".join(dict.fromkeys(each.device for each in summaries)),
            run=outcome,
            is_classifier=data.classes is not None,
            held_back_rows=0
            if subset.validation is None
            else len(subset.validation.values) - front.held_back_wild_rows,
            usage=target.screened and target.screened.usage,
            plot_sample=target.plot_sample(front, subset.training, shared),
            assessment=front.assessment,
        )
        for name, (front, subset, target, _) in zip(data.targets, fronts, strict=True)
    ]
    warm_state = checkpoint if checkpoint and checkpoint.path is None else None
    models = variables.restored(models)
    if outcome.stopped_by != INTERRUPTED:
        with contextlib.suppress(KeyboardInterrupt):
            models = [with_profiled_pick(model, time_left) for model in models]
    return FitResult(models, classes, warm_state)


def _search(
    spec: FormulaSearchSpec, run: RunContext, progress: Progress
) -> tuple[RunOutcome, list[FormulaSummary]]:
    """Drive the search, and leave the best formulas in the targets' halls of fame."""
    data, shown = spec.table.training, spec.targets[:_MAX_DESCRIBED]
    labels = _progress_labels(data.targets, spec.subsets)

    def describe_best(runner: Runner) -> str:
        if run.options.islands:
            merge_islands(shown, runner.summaries)
        # It is often overfitted, so it must not look like the answer.
        return "\n".join(
            f"{label}closest fit so far, {target.describe_best(data.names)}"
            for label, target in zip(labels, shown, strict=False)
        )

    def on_generation(runner: Runner, status: Status) -> None:
        progress.show(status, lambda: describe_best(runner))

    notify = progress.log if run.options.verbose else warn
    outcome, summaries = drive(spec, run, progress.log, on_generation, warn=notify)
    if run.options.islands:
        merge_islands(spec.targets, summaries)
    return outcome, summaries


def _progress_labels(targets: Sequence[str], subsets: Sequence[Subset]) -> list[str]:
    """What tells the searches apart, if there are several, or if one sees imputed values."""
    labels = []
    for subset, name in itertools.product(subsets, targets):
        parts = [name_text(name)] if len(targets) > 1 else []
        if subset.is_imputed:
            parts.append("with gaps filled in")
        elif len(subsets) > 1:
            parts.append(f"on {counted(len(subset.training.values), 'row')}")
        labels.append(f"{' '.join(parts)}: " if parts else "")
    return labels


def _screen_features(
    device: Device,
    data: TrainingData,
    targets: Sequence[TargetSearch],
    population: int | None,
    run: RunContext,
) -> None:
    """Choose or restore each target's columns, and count the cost in the run's history."""
    if run.saved_state is not None:
        for output, target in enumerate(targets):
            state = multi_target.output_state(run.saved_state, output) / "narrowed"
            empty = ScreenedFeatures([], FeatureUsage(0, {}))
            target.screened = empty.serialize(state, data.features.shape[1])
        return
    screener, limits = FeatureScreener(data.features, run.seed), run.limits
    used, started = run.history.status, 0.0

    def within_budget(count: int) -> bool:
        nonlocal used, started
        now = time.perf_counter() - device.compile_seconds
        used, started = used._replace(seconds=used.seconds + (started and now - started)), now
        wanted = used._replace(evaluations=used.evaluations + count)
        budget = Limits(limits.max_time, None, limits.max_evaluations)
        if (limits.max_time or limits.max_evaluations) and budget.fraction_used(wanted) > cap:
            return False
        used = wanted
        return True

    for number, target in enumerate(targets, 1):
        cap, started = _SCREENING_FRACTION * number / len(targets), 0.0
        target.screened = screener.screen(device, target.values, population, within_budget)
    run.history.status = used


def _build_fronts(
    picks: Sequence[AvailableCasePick],
    compete: Callable[[list[SubsetFront], TimeBudget], list[SubsetFront]],
    outcome: RunOutcome,
    budget: TimeBudget,
    joint_share: float,
) -> tuple[list[SubsetFront], RunOutcome]:
    """Return each front with its pick. After Ctrl-C, even during this, refining is cut short."""
    if outcome.stopped_by != INTERRUPTED:
        with contextlib.suppress(KeyboardInterrupt):
            own = budget.share(1 - joint_share)
            fronts = [each.front(own.share(1 / (len(picks) - k))) for k, each in enumerate(picks)]
            return compete(fronts, budget), outcome
    for each in picks:
        each.set_deadline()
    return [each.front() for each in picks], outcome._replace(stopped_by=INTERRUPTED)
