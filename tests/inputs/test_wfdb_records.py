import numpy as np
import pytest

from vitalmend.stream.offline.series import clean
from vitalmend.stream.readings import InputError

MISSING = -32768
CHANNELS = {
    "HR": [720, 0, MISSING, 740],
    "PULSE": [710, 710, 710, 710],
    "ABP Mean": [655, 650, 0, 0],
    "PAPMean": [250, 250, 250, 250],
    "NBPSys": [1100, 1100, 1100, 1120],
    "NBPMean": [700, 700, 700, 700],
}


def write_record(folder, name="bed4n", frequency="0.0166666666667/125", start="31:25 10/10/2896"):
    np.array(list(CHANNELS.values()), "<i2").T.tofile(folder / f"{name}_samples.dat")
    lines = [f"{name} {len(CHANNELS)} {frequency} 4 {start}"]
    lines += [f"{name}_samples.dat 16 10/mmHg 16 0 0 0 0 {channel}" for channel in CHANNELS]
    (folder / f"{name}.hea").write_text("\n".join(lines) + "\n")
    return folder / f"{name}.hea"


def by_signal(result):
    signals = {}
    for reading in result.readings:
        signals.setdefault(reading.signal, []).append((reading.time.minute, reading.value))
    return signals


@pytest.mark.parametrize(
    "names", [["."], ["bed4n_samples.dat"], ["bed4n.hea", "bed4n_samples.dat"]]
)
def test_cuff_and_arterial_pressure_stay_apart_and_a_held_cuff_value_counts_once(
    tmp_path, read_paths, names
):
    write_record(tmp_path)
    result = read_paths(*(tmp_path / name for name in names))
    assert by_signal(result) == {
        "map": [(31, 65.5), (32, 65), (33, 0), (34, 0)],
        "map_cuff": [(31, 70), (34, 70)],
        "sbp_cuff": [(31, 110), (34, 112)],
        "heart_rate": [(31, 72), (32, 0), (34, 74)],
    }
    assert (result.times[-1], set(result.subjects)) == ("2896-10-10T00:34:25+00:00", {"bed4n"})


def test_segments_are_read_through_their_record_alone(tmp_path, read_paths):
    write_record(tmp_path, "part1", start="")
    write_record(tmp_path, "part2", start="")
    header = "stay/2 6 0.0166666666667 8 08:00:00 02/01/2027\npart1 4\npart2 4\n"
    (tmp_path / "stay.hea").write_text(header)
    result = read_paths(tmp_path)
    assert (len(by_signal(result)["map"]), set(result.subjects)) == (8, {"stay"})


def test_samples_stay_a_minute_apart_through_a_clock_change(tmp_path, read_paths):
    result = read_paths(write_record(tmp_path, start="01:58:00 28/03/2027"), tz="Europe/Berlin")
    assert result.times[-1] == "2027-03-28T03:01:00+02:00"
    assert read_paths(write_record(tmp_path), tz="Europe/Berlin").times[0][11:19] == "00:31:25"


def test_records_that_cannot_be_read(tmp_path, read_paths):
    with pytest.raises(InputError, match="waveform"):
        read_paths(write_record(tmp_path, frequency="125"))
    header = write_record(tmp_path)
    (tmp_path / "bed4n_samples.dat").unlink()
    with pytest.raises(InputError, match="bed4n_samples"):
        read_paths(header)


def test_the_public_mimic_record(shared, read_paths):
    series, _ = clean(read_paths(shared / "samples" / "s00001-2896-10-10-00-31n.hea").recording)
    counts = {one.signal: len(one.times) for one in series}
    assert (counts["heart_rate"], counts["map"], counts["map_cuff"]) == (1890, 8, 152)
    assert (counts["sbp"], counts["dbp"], counts["sbp_cuff"]) == (7, 7, 152)
