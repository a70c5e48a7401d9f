"""Regenerates tables and figures: `python -m experiments [PART ...]`.

Without a part, all of the thesis's; `bayes` stands for all of Bayes Picker's, `graded` for those
on graded outputs and votes, `scopes` for those on new items, slices and plans, and `trials` for
those on trial budgets. In a table, the published value follows ours in round brackets. An
interrupted run resumes.
"""

import argparse
import sys
from pathlib import Path

import jax

from experiments import (
    audits,
    baselines,
    bayes,
    behaviour,
    budgets,
    careless,
    changes,
    claims,
    confirming,
    datasets,
    forecasts,
    graded,
    judged,
    live,
    measuring,
    metrics,
    misleading_grades,
    noisy_oracles,
    page,
    paired_tests,
    people,
    plans,
    population,
    preferences,
    racing,
    references,
    slices,
    true_oracle,
    walkthrough,
)
from experiments.study import Study
from jaxsel.cache import keep_compilations
from jaxsel.console import escape_unencodable
from jaxsel.engine.runtime.devices import make_cores_devices

THESIS = (
    datasets.table_4_1,
    datasets.figures_a_1_a_2,
    baselines.table_4_6,
    baselines.amc_without_drawing,
    baselines.figures_4_6_4_8,
    noisy_oracles.tables_4_3_4_4,
    behaviour.table_4_10,
    behaviour.tables_a_2_a_4,
    behaviour.own_stop,
    behaviour.figure_4_9,
    behaviour.figure_5_1,
    true_oracle.table_4_2,
    true_oracle.figures_4_1_4_2,
    true_oracle.figure_4_3,
    true_oracle.figure_a_4,
    noisy_oracles.table_4_5,
    noisy_oracles.table_4_5_by_rule,
    noisy_oracles.figures_4_4_4_5,
    noisy_oracles.figure_a_3,
)
BAYES = (
    bayes.against_model_picker,
    bayes.few_models,
    bayes.whole_pools,
    bayes.batches,
    bayes.against_coda,
    confirming.confirmation_cost,
    confirming.misleading_pools,
    walkthrough.walkthrough,
    live.live_forecasts,
    live.winners_interval,
    live.value_intervals,
    live.refitting,
    page.picking_ahead,
    forecasts.other_metrics,
    forecasts.regression,
    forecasts.probabilities,
    forecasts.many_classes,
    metrics.misleading_metrics,
    metrics.confirming_metrics,
    people.reviewing,
    people.simulated_people,
    careless.careless_labellers,
    changes.changing_midway,
    references.reference_gaps,
    references.misleading_references,
)
GRADED = (
    graded.graded_gaps,
    graded.graded_stops,
    graded.graded_savings,
    graded.graded_rejects,
    judged.judged_gaps,
    judged.judged_stops,
    racing.edited_races,
    racing.repeated_grades,
    misleading_grades.misleading_grades,
    preferences.vote_gaps,
    preferences.misleading_votes,
)
TRIALS = (
    budgets.budget_table_1,
    budgets.budget_figures,
    budgets.against_optuna,
    audits.audit_rates,
    audits.audit_rates_without_variants,
    audits.interval_coverage,
)
SCOPES = (
    population.population_stops,
    claims.misleading_pairs,
    claims.misleading_populations,
    claims.confirming_claims,
    slices.slice_flags,
    plans.planned_labels,
    measuring.measured_values,
)
PARTS = {"thesis": THESIS, "scopes": SCOPES, "bayes": BAYES, "graded": GRADED, "trials": TRIALS}
PARTS |= {part.__name__: (part,) for part in THESIS + BAYES + SCOPES + GRADED + TRIALS}
PARTS["paired_coverage"] = (paired_tests.paired_coverage,)

parser = argparse.ArgumentParser(prog="python -m experiments", description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}")
parser.add_argument("--out", type=Path, default=Path("outputs/tables"))
parser.add_argument("--realisations", type=int, default=Study.realisations)
arguments = parser.parse_args()
if strays := set(arguments.parts) - set(PARTS):
    parser.error(f"there is no part {strays.pop()}. --help lists them.")

escape_unencodable()
keep_compilations()
make_cores_devices()
for name in arguments.parts or ["thesis"]:
    for part in PARTS[name]:
        print(part.__name__, file=sys.stderr)
        part(Study(arguments.out, arguments.realisations))
        jax.clear_caches()  # or the process would have more executables than Linux lets it map
print(f"Tables and figures are in {arguments.out}")
