"""What users' programs rely on. Add to these lists with each new name, and take nothing away."""

import inspect

import typer

import tilewright
from tilewright.orchestrator.cli import app
from tilewright.orchestrator.config import schema

FILTERS = "--campaign --run --kernel --op --dtype --shape --device --target --task"
BUILDING = (
    "--target --threads --constant-args --template-path --numerics --f64 --db --out --cluster"
)
COMMANDS = {
    "": "--version",
    "tune": f"{BUILDING} --trials --time --seed --sampler --dry-run --json",
    "build": f"{BUILDING} --json",
    "compile": "--target --threads --passes --emit --template-path",
    "dashboard": "--db --port --host --token",
    "replay": "--trials --seeds --sampler --history --json",
    "doctor": "--db --json",
    "results": "",
    "results campaigns": f"--db --format {FILTERS}",
    "results runs": f"--db --format {FILTERS}",
    "results kernels": f"--db --format {FILTERS}",
    "results best": f"--db --format {FILTERS}",
    "results trials": f"--db --format --status --sort --limit {FILTERS}",
    "results failures": f"--db --format --status {FILTERS}",
    "results compare": f"--db --format --threshold --fail-on-regression {FILTERS}",
    "results sql": "--db --format --limit --timeout",
    "results export": f"--db --format {FILTERS}",
    "results merge": "--db",
    "results rebuild": "--db --emit --out",
    "cluster": "",
    "cluster head": "--host --port --role --slots --name --block",
    "cluster join": "--host --role --slots --name --block",
    "cluster status": "--cluster --json",
    "cluster stop": "--name",
}
KEYWORDS = "target threads constant_args template_path numerics f64 db out cluster"
FUNCTIONS = {  # the positional parameters in order, and the keywords
    "tune": ("input", f"{KEYWORDS} trials time seed sampler dry_run"),
    "build": ("input", KEYWORDS),
    "export": ("module example_inputs", "out name dynamic_shapes"),
    "load": ("path", "target threads"),
    "study": ("kernel", "db campaign sizes target threads device"),
    "results": ("name", "db options"),
}
TABLES = {
    schema.CampaignTable: "version name database output targets threads cluster sampler seed"
    " template_path numerics f64 budget kernel",
    schema.BudgetTable: "trials time",
    schema.KernelTable: "file sizes constant_args einsum name dtype shapes",
}


def flags_of(command, name=""):
    options = (option for parameter in command.params for option in parameter.opts)
    yield name, {option for option in options if option.startswith("--")}
    for word, inner in getattr(command, "commands", {}).items():
        yield from flags_of(inner, f"{name} {word}".strip())


def test_commands_and_flags():
    found = dict(flags_of(typer.main.get_command(app)))
    assert found == {name: set(flags.split()) for name, flags in COMMANDS.items()}


def test_python_names_and_parameters():
    assert set(tilewright.__all__) == {"InputError", "__version__", *FUNCTIONS}
    assert issubclass(tilewright.InputError, ValueError)
    for name, (positional, keywords) in FUNCTIONS.items():
        parameters = inspect.signature(getattr(tilewright, name)).parameters.values()
        named = [each for each in parameters if each.kind >= each.KEYWORD_ONLY]
        assert [each.name for each in parameters if each not in named] == positional.split()
        assert {each.name for each in named} == set(keywords.split())
        assert all(x.default is not x.empty for x in named if x.kind == x.KEYWORD_ONLY)


def test_keys_of_a_campaign_file():
    for table, keys in TABLES.items():
        assert set(table.model_fields) == set(keys.split())
