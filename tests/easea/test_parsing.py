"""Reading .ez files, .prm files and flags. Nothing here is compiled."""

import random
import re

import pytest

import warpbreed as wb
from tests.helpers.paths import EZ_PROGRAMS
from warpbreed.easea.codegen.host_source import host_source
from warpbreed.easea.command_line import read_command_line
from warpbreed.easea.parsing.ez_file import read_ez_file
from warpbreed.easea.parsing.sections import SourceText, read_sections
from warpbreed.easea.settings import ParameterReader, resolve_settings
from warpbreed.errors import InputError

PROGRAMS = sorted((EZ_PROGRAMS).glob("*.ez"))
SMALL = """\\User classes:
GenomeClass { float x[3]; }
\\end
\\GenomeClass::crossover: child.x[0] = parent2.x[0]; \\end
\\GenomeClass::mutator: \\end
\\GenomeClass::evaluator: return x[0]; \\end
\\Default run parameters:
Number of generations: 10
Population size: 200
MORE
\\end
"""


@pytest.fixture
def parse(tmp_path):
    def read(more="", *flags, text=SMALL):
        (path := tmp_path / "small.ez").write_text(text.replace("MORE", more))
        read.notes = []
        return read_command_line([str(path), *flags], read.notes.append)

    return read


SPELLINGS = {
    "declarations": ["User declarations", "declaration", "User Declarations "],
    "functions": ["User function", "Functions"],
    "header": ["User header", "header"],
    "classes": ["User class", "Classes"],
    "initialiser": ["GenomeClass::initializer", "Initialiser"],
    "crossover": ["GenomeClass::xover", "crossover"],
    "optimiser": ["GenomeClass::optimization", "optimiser", "Optimizer", "optimisation"],
    "before": ["Before", "before everything", "Before everything else function"],
    "after": ["After everything else", "Finally", "At the end", "End", "At end"],
    "beginning": ["At the beginning of each generation function", "Beginning generations"],
    "end": ["At the end of each generation function", "end of generation"],
    "before reduce": ["At each generation before reduction", "At each generation before reduce"],
    "bound checking": ["Bound checking"],
    "instead evaluation": ["Instead evaluation function", "Instead evaluation"],
    "cuda": ["User CUDA", "cuda"],
    "cmake": ["User CMake", "CMAKE"],
    "makefile": ["User Makefile options"],
    "serialization": ["User serialization"],
    "parameters": ["Default run parameters", "Parameter", "parameters"],
    "operators": ["begin operator description", "operators"],
    "evaluator for each fc": ["GenomeClass::evaluator for each fc"],
}


def test_each_spelling_names_its_section():
    for name, titles in SPELLINGS.items():
        for title in titles:
            found = read_sections(SourceText("f", 1, f"words\n\\{title}: code \\end"), print)
            assert found == {name: SourceText("f", 2, " code ")}, title


def test_the_first_duplicate_wins_and_an_end_in_a_comment_or_string_is_ignored():
    notes, code = [], '// \\end\n puts("\\\\end"); '
    text = f"\\mutator:{code}\\end\n\\Mutator: x++; \\end\n\\bound checking: y; \\end"
    assert read_sections(SourceText("f", 1, text), notes.append) == {
        "mutator": SourceText("f", 1, code)
    }
    assert [note.split(":")[0] for note in notes] == ["f, line 3", "f, line 4"]


def test_defaults_are_easeas(parse):
    settings = parse().settings
    assert settings[:2] == (200, 200)
    assert (settings.mutation, settings.crossover, settings.maximises) == (0.5, 0.5, False)
    two = wb.Tournament(2)
    assert settings.survival == (two, 1, False, 200, two, 200, two, two)


@pytest.mark.parametrize(
    ("line", "field", "value", "is_noted"),
    [
        ("Elite: 0", "elite", 1, True),
        ("Elite: 2.6%", "elite", 5, False),
        ("Elitism: STRONG", "is_strong", True, False),
        ("Surviving parents: 1", "surviving_parents", 200, True),
        ("Surviving parents: 0", "surviving_parents", 200, True),
        ("Surviving parents: 0.29", "surviving_parents", 58, False),
        ("Surviving parents: 2", "surviving_parents", 2, False),
        ("Offspring size: 33.3%", "offspring", 66, False),
        ("Offspring size: 1", "offspring", 200, True),
        ("Mutation probability: 0", "mutation", 0.5, True),
        ("Goal: Maximize /* a\ncomment */", "maximises", True, False),
        ("Selection operator: Tournament 7", "final_reduce", wb.Tournament(7), False),
        ("Selection operator: Ranking 3", "selection", wb.Tournament(3), True),
        ("Final reduce operator: deterministic", "final_reduce", wb.Tournament(2), True),
        ("Final reduce operator: Random", "final_reduce", wb.Tournament(1), False),
        ("Selection operator: Tournament 0.8", "selection", wb.Rank(1.6), False),
    ],
)
def test_parameters_mean_what_they_do_in_easea(parse, line, field, value, is_noted):
    settings = parse(line).settings
    assert (settings._asdict() | settings.survival._asdict())[field] == value
    assert ["line 10" in note for note in parse.notes] == [True] * is_noted


def test_flags_override_the_prm_file_which_overrides_the_program(parse, tmp_path):
    prm = b"\xef\xbb\xbf# sizes\r\n--popSize=30 # fewer\r\n--nbGen=7\r\n--elite=0\r\n--u1=\r\n"
    (tmp_path / "small.prm").write_bytes(prm)
    settings = parse("Offspring size: 50%", "-g", "5", "--eliteType", "1").settings
    assert (settings.population, settings.offspring, settings.generations) == (30, 15, 5)
    assert settings.survival[1:3] == (0, True)


def test_easeas_gpu_flags_choose_devices(parse):
    assert parse().device(None) == "auto"
    assert parse("", "-cuda").device(None) == "cuda:0"
    assert parse("", "-cuda", "--fstgpu=1", "--lstgpu=3").device(None) == "cuda:1,cuda:2"
    assert parse("", "-cuda").device("cpu") == "cpu"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("MORE", "Populaton size: 3", r"line 10: unknown parameter.*mean `Population size`"),
        ("MORE", "elite: 3", r"line 10: unknown parameter.*mean `Elite`"),
        ("MORE", "Mutation probability: 2", "line 10: Mutation probability must be .* 0 to 1"),
        ("MORE", "Offspring size: 9\nSurviving parents: 9", "line 11: .* cannot fill"),
        ("MORE", "Surviving parents: 5\nElite: 6", "line 11: the elite of 6 exceeds"),
        ("Population size: 200\nMORE", "", "line 7: the parameters lack `Population size`"),
        ("mutator: \\end", "mutator:", r"line 5: .*mutator has no \\end before line 6"),
        ("MORE\n\\end", "", r"line 7: .* has no \\end"),
        ("x[3];", "x[3]", "line 2: this field lacks its `;`"),
        ("GenomeClass {", "Genome {", "line 1: there is no GenomeClass"),
        ("return x[0];", "TI::m_objective[0] = 1;", r"line 6: .* wb\.NSGA2"),
        ("::evaluator", "::judge", "without a section `.GenomeClass::evaluator:`"),
    ],
)
def test_mistakes_name_their_line(parse, old, new, message):
    with pytest.raises(InputError, match=message):
        parse(text=SMALL.replace(old, new))


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--popsize=3", "Unknown flag `--popsize`. Did you mean `--popSize`"),
        ("--nbGen=many", "--nbGen must be a whole number"),
        ("--seed", "lacks its value"),
        ("stray", "takes no argument such as `stray`"),
        ("--popSize=1e12", "must be from 1 to 100,000,000"),
    ],
)
def test_bad_flags_are_refused(parse, flag, message):
    with pytest.raises(InputError, match=message):
        parse("", flag)


def mutated(text, rng):
    pieces = [
        "\\end",
        "\\",
        "{",
        "}",
        ";",
        ":",
        "*",
        "/*",
        "//",
        '"',
        "%",
        "[",
        "0",
        "\n",
        "é",
        "-",
    ]
    for _ in range(rng.randint(1, 4)):
        at, other = rng.randrange(len(text)), rng.randrange(len(text))
        added = rng.choice(["", rng.choice(pieces), text[other : other + rng.randint(1, 60)]])
        text = text[:at] + added + text[at + rng.choice([0, 1, 5, 40]) :]
    return text


def error_for(text):
    try:
        program = read_ez_file(SourceText("f.ez", 1, text), lambda note: None)
        read = ParameterReader(program.parameters, program.section("parameters").location())
        resolve_settings(program, read, lambda note: None)
        host_source(program)
    except InputError as error:
        return str(error)
    return None


def test_mutated_text_parses_or_fails_with_a_line_number():
    rng, texts, refused = random.Random(1), [path.read_text() for path in PROGRAMS], 0
    for text in (mutated(rng.choice(texts), rng) for _ in range(600)):
        if complaint := error_for(text):
            found, refused = re.match(r"f\.ez, line (\d+): ", complaint), refused + 1
            assert found, (complaint, text)
            assert 1 <= int(found[1]) <= text.count("\n") + 1
    assert 100 < refused < 500


def test_a_prm_file_may_name_files_with_accents(parse, tmp_path):
    (prm := tmp_path / "OTHER.PRM").write_bytes("--outputFile=voilà".encode() + b" # l\xe0\n")
    assert parse("", str(prm)).read("outputFile") == "voilà"
