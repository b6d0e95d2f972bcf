"""A question as a saved stream holds it."""

from typing import Any

from .forms import Form
from .recognising import Question

# Streams before version 4 name a kind in place of a form. Any other kind is `Form.OTHER`.
FORMS_OF_KINDS = {
    Form.TIME: ["when", "when or content", "when gone", "when said"],
    Form.LENGTH: ["how long", "length"],
    Form.COUNT: ["how often", "how often said"],
    Form.ORDER: ["which first", "which last"],
    Form.YES_NO: ["present", "is before", "is after", "is said"],
    Form.OVERVIEW: ["summary", "topic"],
}


def restored_question(record: dict[str, Any]) -> Question:
    """Return the question that `dataclasses.asdict` and JSON made a record of."""
    fields: Any = {k: tuple(v) if isinstance(v, list) else v for k, v in record.items()}
    if "kind" in fields:
        fields = _with_a_form(fields)
    return Question(**fields | {"form": Form(fields["form"])})


def _with_a_form(fields: dict[str, Any]) -> dict[str, Any]:
    kind, topic = fields.pop("kind"), fields.pop("topic", "")
    fields["form"] = next((x for x, kinds in FORMS_OF_KINDS.items() if kind in kinds), Form.OTHER)
    if kind.endswith(("before", "after")):
        fields["anchor"] = kind.split()[-1]
    if kind == "which last":
        fields["ordinal"] = -1
    if kind == "open" and fields["subjects"]:
        fields["premise"], fields["subjects"] = fields["subjects"][0], ()
    if fields.pop("is_follow_up", False):
        fields["follow_up"] = topic
    elif topic:
        fields["subjects"] = (topic,)
    return fields
