import pytest

from vitalmend.stream.readings import InputError
from vitalmend.training.people import SPLITS, load_records, load_training_records, split_of

HEADER = "file,subject,person,split\n"


@pytest.fixture
def folder(table, tmp_path):
    table("abcd").write_parquet(tmp_path / "ward.parquet")
    table("e").write_parquet(tmp_path / "cgmacros_dexcom.parquet")
    return tmp_path


def subjects(records):
    return [record.series.subject for record in records]


def test_training_sees_no_test_benchmark_or_evaluation_only_person(folder):
    rows = [f"ward,{name},{name},{split}" for name, split in zip("abcd", SPLITS, strict=True)]
    (folder / "people.csv").write_text(HEADER + "\n".join([*rows, "cgmacros_dexcom,e,e,train"]))
    train, val = load_training_records(folder, ["glucose"])
    assert (subjects(train), subjects(val)) == (["a"], ["b"])
    assert subjects(load_records(folder, ["glucose"], ["benchmark"])) == ["e", "d"]


def test_without_a_list_subjects_are_split_by_their_name(folder):
    records = load_records(folder, ["glucose"], SPLITS)
    expected = {name: split_of(name) for name in "abcd"} | {"e": "benchmark"}
    assert {record.person: record.split for record in records} == expected
    shares = [split_of(f"p{number}") for number in range(2000)]
    assert shares.count("train") / 2000 == pytest.approx(0.75, abs=0.03)


def test_a_list_saved_by_a_spreadsheet_is_read_the_same(folder):
    text = "\ufeffFile, Subject ,Person,Split\r\nward.parquet, a ,Zoë,Train\r\n,,,\r\n"
    (folder / "people.csv").write_bytes(text.encode())
    (record,) = load_records(folder, ["glucose"], SPLITS)
    assert (record.person, record.cohort, record.split) == ("Zoë", "ward", "train")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("subject,split\na,train", "needs the comma-separated columns"),
        (HEADER + "ward,a,x,train\nward,b,x,test", "line 3: x is in both train and test"),
        (HEADER + "ward,a,x,training", "line 2: give a file"),
        (HEADER + "other,a,x,train", "no such table"),
        (HEADER + "ward,a,x,train\nward,z,y,train", "ward.parquet has no subject z"),
        (HEADER + "ward,a,x,test", "no glucose readings of `train` people"),
    ],
)
def test_a_faulty_list_is_explained(folder, text, message):
    (folder / "people.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        load_training_records(folder, ["glucose"])
