import numpy as np
import pytest
from scipy import stats
from twins import assert_frequencies, diagnostic_traits, follow, nk_traits, true_traits

from phylolex.evo import Evolution, PhylolexError, Settings
from phylolex.evo.bits import packed
from phylolex.evo.problems import Request
from phylolex.evo.problems.diagnostics import Diagnostic
from phylolex.evo.problems.nk import NK, random_tables
from phylolex.evo.problems.nk_file import read_landscape
from phylolex.evo.rng import seeded
from phylolex.evo.scores import blank_scores

DIAGNOSTICS = [
    "exploitation-rate",
    "ordered-exploitation",
    "contradictory-objectives",
    "multipath-exploration",
]


def phenotypes(problem, genomes):
    slots = np.arange(len(genomes), dtype=np.int32)
    problem.genes[slots, : problem.cases] = genomes
    problem.express(slots)
    scores = blank_scores(len(slots), problem.cases, problem.worst_score)
    every_case = packed(np.ones(np.shape(genomes), bool))
    problem.evaluate(Request(slots, slots, every_case), scores)
    return scores.values[:, : problem.cases]


@pytest.mark.parametrize("traits", [1, 7, 8, 9, 30])
@pytest.mark.parametrize("name", DIAGNOSTICS)
def test_diagnostics_match_their_definitions(name, traits):
    genomes = np.random.default_rng(traits).choice([0, 1, 95.9, 96, 100], (300, traits))
    genomes[:100] = -np.sort(-genomes[:100])
    problem = Diagnostic(name, traits, 150, 0)
    expected = np.array([diagnostic_traits(name, genes) for genes in genomes])
    assert np.array_equal(phenotypes(problem, genomes), expected)
    for few in np.arange(300, dtype=np.int32).reshape(-1, 3):
        assert problem.coverage(few) == (expected[few] >= 96).any(axis=0).sum()


@pytest.mark.parametrize(("n", "k"), [(1, 0), (3, 2), (5, 0), (12, 3), (9, 8)])
def test_nk_sites_read_the_bits_that_follow_them(n, k):
    tables, genomes = random_tables(n, k, 5), np.random.default_rng(n).integers(2, size=(50, n))
    expected = [nk_traits(tables, k, bits) for bits in genomes]
    assert phenotypes(NK(tables, 25, 0), genomes).tolist() == expected


def test_nk_tables_are_uniform_and_follow_the_seed():
    assert stats.kstest(random_tables(50, 6, 1).ravel(), "uniform").pvalue > 0.001
    assert not np.isin(random_tables(4, 2, 1), random_tables(4, 2, 2)).any()


def bred(problem, gene, population):
    problem.genes[0, : problem.cases] = gene
    spare = np.arange(1, 2 * population, dtype=np.int32)
    return problem.breed(np.zeros(population, np.int32), spare, seeded(1))


@pytest.mark.parametrize("rate", [0.007, 0.3])
def test_each_gene_mutates_independently_at_the_rate(rate):
    brood = bred(Diagnostic("exploitation-rate", 10, 50_000, rate), 50, 50_000)
    assert_frequencies(np.bincount(brood.mutations["site"]), np.full(10, 0.1))
    chances = stats.binom.pmf([0, 1], 10, rate)
    assert_frequencies(
        np.bincount(np.minimum(brood.mutation_counts, 2)), np.append(chances, 1 - chances.sum())
    )
    assert stats.kstest(brood.mutations["value"] - 50, "norm").pvalue > 0.001


@pytest.mark.parametrize("edge", [0, 100])
def test_genes_reflect_at_the_limits(edge):
    values = bred(Diagnostic("exploitation-rate", 4, 5000, 1), edge, 5000).mutations["value"]
    assert len(values) == 20_000
    assert stats.kstest(100 - values if edge else values, "halfnorm").pvalue > 0.001


@pytest.mark.parametrize(("rate", "flips"), [(0, 0), (1, 6)])
def test_bits_flip_never_or_always(rate, flips):
    brood = bred(NK(random_tables(6, 1, 0), 10, rate), 1, 10)
    assert brood.mutation_counts.tolist() == [flips] * 10
    assert not brood.mutations["value"].any()


CLEAN = "genome,score_0,score_1\n00,0.5,-1\n01,0.25,2\n10,1.5,3\n11,0.125,4\n"
SCORES = [[0.5, -1], [0.25, 2], [1.5, 3], [0.125, 4]]


def saved(tmp_path, text, name="landscape.csv"):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return tmp_path / name


def test_a_file_gives_each_genome_its_own_row(tmp_path):
    scores = np.random.default_rng(0).random((32, 5))
    rows = [f"{genome:05b},{','.join(map(str, row))}" for genome, row in enumerate(scores)]
    header = "genome," + ",".join(f"score_{site}" for site in range(5))
    path = saved(tmp_path, "\n".join([header, *reversed(rows)]))
    evolution = Evolution(Settings(nk=path, mutation_rate=0.3, generations=10, seed=1))
    for tree in follow(evolution):
        ids = [int("".join(str(int(bit)) for bit in t.genome), 2) for t in tree.population]
        assert np.array_equal(evolution.table.scores.values[evolution.table.rows, :5], scores[ids])
        assert true_traits(evolution, tree.population[0].genome) == scores[ids[0]].tolist()


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.upper().replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        "My genome landscape,,\n\n" + CLEAN.replace("\n1", "\n,,\n1"),
        CLEAN.replace("\n0", "\n"),  # a spreadsheet dropped the leading zeros
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ";") + "# measured twice, in May\n",
        "note,score_1,genome,score_0\na,4,11,0.125\nb,3,10,1.5\n,2,01,0.25\n,-1,00,0.5",
    ],
)
def test_files_as_people_save_them_are_the_same_landscape(tmp_path, text):
    assert read_landscape(saved(tmp_path, text)).tolist() == SCORES
    paths = saved(tmp_path, text), saved(tmp_path, CLEAN, "another name.csv")
    assert len({Evolution(Settings(nk=path, seed=1)).id for path in paths}) == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no row has the column names"),
        (CLEAN.replace("11,0.125,4\n", ""), "genome 11 has no row"),
        (CLEAN + "01,0,0\n", "line 6: genome 01 is there twice"),
        (CLEAN.replace("10,", "2,"), "line 4: genome '2' should be 2 bits"),
        (CLEAN.replace("0.25", "nan"), "line 3: score 'nan' is not finite"),
        (CLEAN.replace("0.25", ""), "line 3: score '' is not a plain number"),
        (CLEAN.replace("0.25", "0,25"), "line 3: it has 4 cells"),
        (CLEAN.replace("score_1", "score_2"), "missing or repeated"),
        ("genome;score_0\n0;1,250\n1;2,500\n", "line 2: score '1,250'"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_bad_files_are_refused_with_the_cause(tmp_path, text, cause):
    with pytest.raises(PhylolexError, match=cause):
        read_landscape(saved(tmp_path, text))
