"""How fast a campaign gets through checked trials, counting its start and its final build."""

import json
import tempfile
from pathlib import Path

from tests.benchmarks import report
from tests.benchmarks.commands import common_flags, cost_of, run_tilewright
from tests.benchmarks.matmul import write_campaign


def run(options):
    seconds = options.time or (20 if options.quick else 120)
    report.row("", "trials", "checked", "wall s", "checked / s", "peak RSS GB", "peak PSS GB")
    for shape in options.names or ["128x768x768"]:
        folder = Path(tempfile.mkdtemp(prefix=f"{shape}-", dir=options.folder))  # no earlier trials
        campaign = write_campaign(folder, shape)
        cost = cost_of("tune", campaign, "--time", f"{seconds:g}s", *common_flags(folder, options))
        listing = run_tilewright(
            "results", "trials", "--db", folder / "results.db", "--format", "json"
        )
        trials = json.loads(listing)
        # A finalist that is timed again counts once.
        tried = {trial["variant"] for trial in trials}
        checked = {trial["variant"] for trial in trials if trial["status"] == "ok"}
        report.row(
            shape,
            len(tried),
            len(checked),
            f"{cost.seconds:.1f}",
            f"{len(checked) / cost.seconds:.2f}",
            f"{cost.resident_bytes / 1e9:.2f}",
            f"{cost.proportional_bytes / 1e9:.2f}",
        )
