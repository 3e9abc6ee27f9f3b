"""`load_dataset`, against a server on this machine. No test here knows a real host's address."""

import csv
import gzip
import hashlib
import io
import json
import re
import socket
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pandas as pd
import pytest
from sas_transport import to_xport

from cycle_repr import InputError, load_dataset
from cycle_repr._datasets import public
from cycle_repr._datasets.public import (
    KAGGLE_PAGES,
    PUBLISHERS,
    TABLES,
    UCI_FILES,
    DatasetUnavailable,
    rows_fingerprint,
)


class Handler(BaseHTTPRequestHandler):
    """Gives each path's replies in turn, and repeats the last. A reply is bytes, a status, or bytes and a length."""

    def do_HEAD(self):
        self.server.contacts += 1
        if self.server.contacts > self.server.drops:  # otherwise the connection closes with no reply
            self.send_error(405)

    def do_GET(self):
        self.server.asked.append(self.path[1:])
        replies = self.server.replies.get(self.path[1:], [404])
        reply = replies.pop(0) if len(replies) > 1 else replies[0]
        if isinstance(reply, int):
            self.send_error(reply)
            return
        body, length = reply if isinstance(reply, tuple) else (reply, len(reply))
        self.send_response(200)
        self.send_header("Content-Length", str(length))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def point_at(port, monkeypatch):
    for name, publisher in PUBLISHERS.items():
        monkeypatch.setitem(PUBLISHERS, name, publisher._replace(address=f"http://127.0.0.1:{port}/"))


@pytest.fixture(autouse=True)
def server(monkeypatch, tmp_path):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.replies, server.asked, server.contacts, server.waits = {}, [], 0, []
        server.drops = 0
        point_at(server.server_port, monkeypatch)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("CYCLE_REPR_DOWNLOADS", str(tmp_path / "cache"))
        monkeypatch.setattr("pooch.core.time.sleep", server.waits.append)
        monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
        monkeypatch.delenv("CYCLE_REPR_DATA", raising=False)
        monkeypatch.delenv("CYCLE_REPR_OFFLINE")
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        yield server
        server.shutdown()


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def data_files(folder):
    return [path.name for path in sorted(folder.rglob("*")) if path.is_file() and not path.name.startswith("terms")]


ROWS = [[20 + row, *range(8), 1 + row % 3] for row in range(30)]
CMC, TEXT = UCI_FILES["cmc"].file, pd.DataFrame(ROWS).to_csv(header=False, index=False)
GOOD = zipped({"cmc.data": TEXT, "cmc.names": "About the data"})


@pytest.fixture
def made_up_cmc(server, monkeypatch):
    monkeypatch.setitem(UCI_FILES, "cmc", UCI_FILES["cmc"]._replace(fingerprint=rows_fingerprint(pd.DataFrame(ROWS))))
    server.replies[CMC] = [GOOD]


@pytest.mark.usefixtures("made_up_cmc")
def test_a_table_is_fetched_once_and_its_terms_shown_once(server, tmp_path, caplog, monkeypatch):
    table = load_dataset("cmc", download=True)
    assert (list(table), table.to_numpy().tolist()) == (TABLES["cmc"].columns, ROWS)
    assert data_files(tmp_path) == ["cmc.csv"]
    assert load_dataset("cmc").equals(table)
    assert server.asked == [CMC]
    (tmp_path / "cache" / "tables" / "cmc.csv").unlink()
    load_dataset("cmc", download=True)
    assert caplog.text.count("CC BY 4.0") == 1

    (tmp_path / "mine" / "tables").mkdir(parents=True)
    table[:5].to_csv(tmp_path / "mine" / "tables" / "cmc.csv", index=False)
    monkeypatch.setenv("CYCLE_REPR_DATA", str(tmp_path / "mine"))
    assert len(load_dataset("cmc", download=True)) == 5
    assert len(load_dataset("cmc", folder=tmp_path)) == 30
    assert server.asked == [CMC, CMC]


@pytest.mark.usefixtures("made_up_cmc")
@pytest.mark.parametrize("first", [500, (GOOD[:100], len(GOOD))], ids=["500", "cut"])
def test_a_passing_failure_is_tried_again(server, first):
    server.replies[CMC] = [first, GOOD]
    assert load_dataset("cmc", download=True).to_numpy().tolist() == ROWS
    assert server.asked == [CMC, CMC]


BAD_REPLIES = {
    "404": (404, "Can't download .*404"),
    "cut": ((GOOD[:100], len(GOOD)), "Can't download"),
    "cut, with a length to match": (GOOD[:100], "can't be read"),
    "corrupt": (GOOD[:50] + bytes(20) + GOOD[70:], "can't be read"),
    "another file": (zipped({"other.data": TEXT}), "can't be read"),
    "fewer columns": (zipped({"cmc.data": "1,2\n"}), "can't be read"),
    "another value": (zipped({"cmc.data": TEXT.replace("49", "94")}), "differs from the data that we checked"),
}


@pytest.mark.usefixtures("made_up_cmc")
@pytest.mark.parametrize("case", BAD_REPLIES)
def test_a_bad_reply_leaves_nothing_behind(server, tmp_path, case):
    reply, message = BAD_REPLIES[case]
    server.replies[CMC] = [reply]
    with pytest.raises(DatasetUnavailable, match=f"{message}.* in tables/cmc.csv"):
        load_dataset("cmc", download=True)
    assert data_files(tmp_path) == []
    server.replies[CMC] = [GOOD]
    assert len(load_dataset("cmc", download=True)) == 30


@pytest.mark.parametrize("name", ["meps", "mimic4_demo", "adult"])
def test_nothing_is_contacted_unasked_or_offline(server, monkeypatch, name):
    with pytest.raises(DatasetUnavailable, match=r"is not here\. Pass download=True"):
        load_dataset(name)
    monkeypatch.setenv("CYCLE_REPR_OFFLINE", "1")
    with pytest.raises(DatasetUnavailable, match="CYCLE_REPR_OFFLINE is set"):
        load_dataset(name, download=True)
    assert (server.contacts, server.asked) == (0, [])


def test_without_a_connection_the_probe_gives_up_after_three_tries(server, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        point_at(closed.getsockname()[1], monkeypatch)
        with pytest.raises(DatasetUnavailable, match="Check the network"):
            load_dataset("meps", download=True)
    assert server.waits == [1, 2]


@pytest.mark.usefixtures("made_up_cmc")
def test_a_probe_that_is_dropped_is_tried_again(server):
    server.drops = 1
    assert load_dataset("cmc", download=True).to_numpy().tolist() == ROWS
    assert server.contacts == 2


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("Adult", {}, r"one of \['meps', 'mimic4_demo', 'absent'.*not 'Adult'"),
        ("adult", {"years": [2016, 2017]}, "Only meps has years"),
        ("adult", {"download": "no"}, "True or False"),
        ("meps", {"years": 2016}, "list or range"),
        ("meps", {"years": ["2016", "2017"]}, "whole number"),
        ("meps", {"years": [2018, 2019]}, "2019 is not among them"),
        ("meps", {"years": [2015, 2017]}, "two in a row"),
    ],
)
def test_a_mistake_in_the_call_is_not_taken_for_absent_data(name, options, message):
    with pytest.raises(InputError, match=message) as caught:
        load_dataset(name, **options)
    assert not isinstance(caught.value, DatasetUnavailable)


def as_ahrq_publishes(conditions, year, folder):
    path = folder / ("h.ssp" if year <= 2015 else "h.dta")
    conditions = conditions.assign(**{f"OTHER{n}": "-1" for n in range(4)})  # as in AHRQ's, a row is over 80 bytes
    to_xport(conditions, path) if year <= 2015 else conditions.to_stata(path, write_index=False)
    content = path.read_bytes()
    path.unlink()
    return zipped({path.name: content})


MADE_UP_PANELS = {
    20: [("2099999101", 1, "icd9", "042"), ("2099999101", 3, "icd9", "042"), ("2099999101", 3, "icd10", "I10")],
    21: [("2199999101", 1, "icd10", "I10"), ("2199999101", 3, "icd10", "I10")],
}


@pytest.fixture
def made_up_meps(server, monkeypatch, tmp_path):
    for year, column, code in [(2015, "ICD9CODX", "042"), (2016, "ICD10CDX", "I10"), (2017, "ICD10CDX", "I10")]:
        conditions = {"PANEL": [year - 1996, year - 1995, year - 1995], column: [code, code, "-9"], "CRND1": [-1, 1, 1]}
        frame = pd.DataFrame({"DUPERSID": "99999101", **conditions, "CRND3": 1})
        server.replies[public.ahrq_file(year)] = [as_ahrq_publishes(frame, year, tmp_path)]
    for panel, rows in MADE_UP_PANELS.items():
        monkeypatch.setitem(public.PANEL_FINGERPRINTS, panel, rows_fingerprint(pd.DataFrame(rows)))


@pytest.mark.usefixtures("made_up_meps")
@pytest.mark.filterwarnings("error")
def test_meps_takes_only_its_years_and_is_the_same_from_every_place(server, tmp_path):
    events = load_dataset("meps", years=[2002, 2015, 2016, 2017], download=True)
    assert list(events.itertuples(index=False)) == [*MADE_UP_PANELS[20], *MADE_UP_PANELS[21]]
    assert server.asked == ["h180ssp.zip", "h190/h190dta.zip", "h199/h199dta.zip"]
    later = load_dataset("meps", years=[2016, 2017])
    assert list(later.itertuples(index=False)) == MADE_UP_PANELS[21]

    (conditions := tmp_path / "yearly" / "meps" / "conditions").mkdir(parents=True)
    for file in server.asked[1:]:
        (conditions / file[5:]).write_bytes(server.replies[file][0])
    (tmp_path / "cache" / "meps" / "panel_21.parquet").unlink()
    pd.testing.assert_frame_equal(load_dataset("meps", years=range(2015, 2018), folder=tmp_path / "yearly"), events)

    (tmp_path / "meps").mkdir()
    prepared = events.set_axis(["person_id", "round", "icd_version", "icd_code"], axis=1)
    prepared.assign(icd_version=events["system"].str[3:].astype("int8")).to_parquet(tmp_path / "meps/rounds.parquet")
    pd.testing.assert_frame_equal(load_dataset("meps", years=[2016, 2017], folder=tmp_path), later)
    with pytest.raises(DatasetUnavailable, match="nobody of panels 07"):
        load_dataset("meps", years=[2002, 2003], folder=tmp_path)


@pytest.mark.usefixtures("made_up_meps")
@pytest.mark.parametrize("fault", ["absent", "changed"])
def test_a_failed_meps_download_keeps_the_panels_that_passed(server, tmp_path, fault):
    (good,) = server.replies["h199/h199dta.zip"]
    changed = pd.DataFrame([{"DUPERSID": "99999101", "PANEL": 21, "ICD10CDX": "E11", "CRND1": 1}])
    replies = {"absent": 404, "cut": good[:-40], "changed": as_ahrq_publishes(changed, 2017, tmp_path)}
    server.replies["h199/h199dta.zip"] = [replies[fault]]
    with pytest.raises(DatasetUnavailable, match="in meps/conditions/"):
        load_dataset("meps", years=range(2015, 2018), download=True)
    assert data_files(tmp_path) == ["panel_20.parquet"]
    server.replies["h199/h199dta.zip"] = [good]
    assert len(load_dataset("meps", years=range(2015, 2018), download=True)) == 5
    assert server.asked.count("h180ssp.zip") == 1


def test_a_cut_mimic_file_is_not_kept(server, tmp_path):
    server.replies["hosp/admissions.csv.gz"] = [gzip.compress(b"subject_id,hadm_id\n1,2\n")[:-5]]
    with pytest.raises(DatasetUnavailable, match="MIMIC's admissions can't be read"):
        load_dataset("mimic4_demo", download=True)
    assert data_files(tmp_path) == []


def test_the_real_mimic_demo(real_data, server):
    for name in public.MIMIC_FINGERPRINTS:
        server.replies[f"hosp/{name}.csv.gz"] = [(real_data / f"mimic4_demo/hosp/{name}.csv.gz").read_bytes()]
    events = load_dataset("mimic4_demo", download=True)
    assert events["subject"].nunique() == 100
    assert events.equals(load_dataset("mimic4_demo", folder=real_data))


def test_the_real_meps_files_of_two_years(real_data, server, tmp_path):
    for year in (2015, 2016):
        path = real_data / "meps" / "conditions" / f"conditions_{year}.csv.gz"
        conditions = pd.read_csv(path, dtype=dict.fromkeys(["DUPERSID", "ICD9CODX", "ICD10CDX"], str))
        conditions = conditions[conditions["PANEL"] == 20].filter(regex="DUPERSID|PANEL|CRND|ICD9CODX|ICD10CDX")
        server.replies[public.ahrq_file(year)] = [as_ahrq_publishes(conditions, year, tmp_path)]
    prepared = load_dataset("meps", years=[2015, 2016], folder=real_data)
    pd.testing.assert_frame_equal(load_dataset("meps", years=[2015, 2016], download=True), prepared)


def as_uci_publishes(name, table):
    """The files of a table's download, rebuilt from our copy, which is given as text."""
    plain = {"index": False, "header": False, "lineterminator": "\n"}
    if name == "adult":
        lines = table.to_csv(**plain).replace(",", ", ").splitlines()
        test = "|1x3 Cross validator\n" + ".\n".join(lines[32_561:]) + ".\n\n"
        return {"adult.data": "\n".join(lines[:32_561]) + "\n\n", "adult.test": test}
    if name == "bank":
        table = table.astype(dict.fromkeys(TABLES[name].numeric, int))
        return {"bank-full.csv": table.to_csv(**plain | {"header": True}, sep=";", quoting=csv.QUOTE_NONNUMERIC)}
    if name == "clave":
        text = table.drop(columns="class").join(pd.get_dummies(table["class"], dtype=int)).to_csv(**plain, sep=" ")
        unclear = ["0 " * 16 + flags for flags in ("0 0 0 0", "0 1 1 0", "0 1 0 0 error fixed")]
        return {"ClaveVectors_Firm-Teacher_Model.txt": text + "\t\n".join(unclear)}
    if name == "phishing":
        return {
            "Training Dataset.arff": "@relation phishing\n\n@attribute Result { -1,1 }\n@data\n" + table.to_csv(**plain)
        }
    if name == "default":
        table = table.set_axis([*(f"X{n}" for n in range(1, 24)), "Y"], axis=1).set_axis(table.index + 1)
        return {"data.csv": table.to_csv(index_label="ID", lineterminator="\r\n")}
    if name == "faults":
        flags = pd.get_dummies(table["fault"], dtype=int)[table["fault"].unique()]
        return {"Faults.NNA": table.drop(columns="fault").join(flags).to_csv(**plain, sep="\t")}
    if name == "obesity":
        text = table.rename(columns={"Obesity_Level": "NObeyesdad"}).to_csv(index=False).replace("zOb", "Ob")
        return {"ObesityDataSet_raw_and_data_sinthetic.csv": text}
    if name == "seismic":
        header = "% A comment, with a comma\n\n@relation seismic-bumps\n@attribute seismic {a,b,c,d}\n\n@data\n"
        return {"seismic-bumps.arff": header + pd.concat([table, table[:6]]).to_csv(**plain)}
    if name == "shoppers":
        table = table.assign(
            Weekend=table["Weekend"].str.upper(), Revenue=table["Revenue"].map({"0": "FALSE", "1": "TRUE"})
        )
        text = table.to_csv(index=False, lineterminator="\r\n")
        return {"online_shoppers_intention.csv": re.sub(r"[\d.]+e-\d+", lambda small: f"{float(small[0]):.2E}", text)}
    if name == "absent":
        text = table.to_csv(index=False, sep=";", lineterminator="\r\n")
        return {"Absenteeism_at_work.csv": re.sub(r"(;\d+\.\d\d);", r"\g<1>0;", text.replace("/day", "/day "))}
    return {"magic04.data" if name == "magic" else f"{name}.data": table.to_csv(**plain)}


# The start of the SHA-256 that others have published for UCI's file. Where the rebuilt file has it, the parser is
# tested on UCI's very bytes.
PUBLISHED_HASHES = {
    "adult.data": "5b00264637dbfec3",
    "adult.test": "a2a9044bc167a35b",
    "bank-full.csv": "d1513ec63b385506",
    "cmc.data": "ad2a49da55df24b0",
    "data.csv": "45bcf4df62ff2e23",
    "magic04.data": "e9314b7ebd4b4b59",
    "online_shoppers_intention.csv": "b3055ee355f59134",
    "Absenteeism_at_work.csv": "41930631aa5b14f9",
}


@pytest.mark.parametrize("name", UCI_FILES)
def test_ucis_layouts_give_our_copies(real_data, server, name):
    text = re.sub(r"\.0\b", "", (real_data / TABLES[name].folder / f"{name}.csv").read_text())
    files = as_uci_publishes(name, pd.read_csv(io.StringIO(text), dtype=object))
    for file in files.keys() & PUBLISHED_HASHES:
        assert hashlib.sha256(files[file].encode()).hexdigest()[:16] == PUBLISHED_HASHES[file]
    reply = files["data.csv"].encode() if name == "default" else zipped(files)
    server.replies[UCI_FILES[name].file] = [zipped({"bank.zip": reply}) if name == "bank" else reply]
    pd.testing.assert_frame_equal(load_dataset(name, download=True), load_dataset(name, folder=real_data))


def test_the_registry_describes_the_real_data(real_data):
    schemas = json.loads((real_data / "tables" / "schemas.json").read_text())
    assert set(TABLES) == {*UCI_FILES, *KAGGLE_PAGES}
    assert {name for name, table in TABLES.items() if table.numeric} == set(schemas)
    for name, table in TABLES.items():
        assert table.columns == list(pd.read_csv(real_data / table.folder / f"{name}.csv", nrows=0))
    for name, schema in schemas.items():
        assert (TABLES[name].target, TABLES[name].numeric) == (schema["target"], schema["numeric"])
