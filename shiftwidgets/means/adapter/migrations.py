"""Each older format as the next one. What is filled in leaves its answers as they were."""

from .plain_values import Plain


def _from_version_1(body: Plain) -> Plain:
    return body | {
        "sites": None,
        "source": {**body["source"], "words": [], "missing": []},
        "features": [{**feature, "optional": False} for feature in body["features"]],
        "support": {**body["support"], "holes": []},
        "audit": {**body["audit"], "most_jump": 1.0},
    }


def _from_version_2(body: Plain) -> Plain:
    def plain(model: Plain | None) -> Plain | None:
        return model and {**model, "views": [], "layers": []}

    def corrections(fitted: Plain) -> list[Plain]:
        return [{**c, "model": plain(c["model"]), "tilt": None} for c in fitted["corrections"]]

    tables = [{**table, "explained": []} for table in body["audit"]["tables"]]
    return body | {
        "start": plain(body["start"]),
        "rounds": [{**fitted, "corrections": corrections(fitted)} for fitted in body["rounds"]],
        "audit": plain({**body["audit"], "checks": [], "tables": tables}),
    }


def _from_version_3(body: Plain) -> Plain:
    tables = [
        {**table, "pooling": [0] * len(table["effects"]), "pooled_variances": table["variances"]}
        for table in body["audit"]["tables"]
    ]
    source = {**body["source"], "events": 1, "level": None}
    outcome = body | {"source": source, "audit": {**body["audit"], "tables": tables}}
    return {"seed": body["seed"], "listed": False, "outcomes": [outcome]}


_STEPS = (_from_version_1, _from_version_2, _from_version_3)
VERSION = len(_STEPS) + 1


def migrated(body: Plain, version: int) -> Plain:
    for step in _STEPS[version - 1 :]:
        body = step(body)
    return body
