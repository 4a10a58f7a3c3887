import json

import numpy as np
import pytest
from arff.naive import columns_of

from streamsel.connectors import read_arff, write_arff

SHAPES = {
    "flags": (194, 19, 7),
    "emotions": (593, 72, 6),
    "cal500": (502, 68, 174),
    "birds": (645, 260, 19),
    "yeast": (2417, 103, 14),
    "scene": (2407, 294, 6),
    "enron": (1702, 1001, 53),
    "medical": (978, 1449, 45),
    "genbase": (662, 1186, 27),
    "bibtex": (7395, 1836, 159),
    "delicious": (16105, 500, 983),
    "slashdot": (3782, 1079, 22),
    "business": (5000, 438, 30),
    "computers": (5000, 681, 33),
    "business-wide": (11214, 21924, 30),
    "arts-wide": (7484, 23146, 26),
    "oh0": (1003, 3182, 1),
    "tr11": (414, 6429, 1),
    "wap": (1560, 8460, 1),
    "basehock": (1993, 4862, 1),
    "madelon": (2600, 500, 1),
    "colon": (62, 2000, 1),
}


def test_every_file_is_read_as_weka_reads_it(shared):
    for name, expected in json.loads((shared / "arff/expected.json").read_bytes()).items():
        data = read_arff(shared / "arff" / name)
        declared = [[n, t.kind] for n, t in zip(data.header.names, data.header.types, strict=True)]
        assert declared == [attribute[:2] for attribute in expected["attributes"]], name
        assert data.X.shape[0] == len(data.Y) == expected["rows"], name
        columns = columns_of(data)
        for attribute, kind, missing, total in expected["attributes"]:
            if kind in ("numeric", "nominal"):
                values = columns.pop(attribute)
                assert np.isnan(values).sum() == missing, (name, attribute)
                assert np.nansum(values) == pytest.approx(total), (name, attribute)
        assert not columns, name


def test_every_file_with_labels_survives_writing(shared, tmp_path):
    for path in sorted(shared.glob("arff/*/*.arff")):
        data = read_arff(path)
        if data.label_names:
            write_arff(tmp_path / "copy.arff", data)
            copy = read_arff(tmp_path / "copy.arff")
            assert (copy.feature_names, copy.label_names) == (data.feature_names, data.label_names)
            assert np.array_equal(*([*columns_of(d).values()] for d in (copy, data)), equal_nan=True), path


@pytest.mark.parametrize("name", SHAPES)
def test_benchmark_sets_have_their_published_shape(shared, name):
    data = read_arff(shared / f"data/{name}.arff.xz")
    assert (*data.X.shape, len(data.labels().names)) == SHAPES[name]
    assert data.notices == []


def test_xml_wins_over_a_wrong_count(shared):
    assert all(name.startswith("Class-") for name in read_arff(shared / "data/medical.arff.xz").label_names)
