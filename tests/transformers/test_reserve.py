from samples import comeback

from streamsel import OMSFS, Retraction


def test_a_runner_up_is_selected_as_soon_as_it_returns():
    (targets, features), model, seen = comeback(), OMSFS(), []

    def stream():
        yield from (targets, *features.items())
        seen.append(set(model.selected))
        yield Retraction("area")
        seen.append(set(model.selected))

    model.learn_features(stream())
    assert seen == [{"area", "age"}, {"rooms", "age"}]
