"""The report of `preflight`: what each recipe would install, then the findings."""

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from gpudoctor.reports.console import mark, plain
from gpudoctor.reports.documents.preflight import PlannedBuild, PlannedEnvironment, PreflightReport
from gpudoctor.reports.finding_text import print_findings, print_unchecked, print_verdict


def print_preflight(console: Console, report: PreflightReport, verbose: bool) -> None:
    if report.target.gpus:
        driver = f", driver {report.target.driver}" if report.target.driver else ""
        console.print(plain(f"For {report.target.gpu_names}{driver}", "bold"))
        console.print()
    for environment in report.environments:
        _print_environment(console, environment, verbose)
    console.print()
    print_findings(console, report.findings, verbose)
    print_unchecked(console, report.unchecked)
    print_verdict(console, report)


def _print_environment(console: Console, environment: PlannedEnvironment, verbose: bool) -> None:
    state = environment.status if environment.builds or environment.status != "ok" else "none"
    name = f"{environment.file}, service {environment.service}" if environment.service else environment.file
    image = [plain(f" from {environment.image}")] if environment.image else []
    console.print(Text(" ").join([mark(console, state), plain(name, "bold"), *image]))
    lines = [_describe(build, verbose) for build in environment.builds]
    for line in lines or (
        [] if environment.image else [plain("no GPU framework is known to be installed", "dim")]
    ):
        console.print(Padding(line, (0, 0, 0, 4), expand=False))


def _describe(build: PlannedBuild, verbose: bool) -> Text:
    text = plain(f"{build.name} {build.version}") + plain(f"  {build.reason}", "dim")
    return text + plain(f"; {' '.join(build.targets)}", "dim") if verbose and build.targets else text
