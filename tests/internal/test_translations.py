from buddyledger.internal.locales import update


def test_every_message_has_a_translation_with_the_same_placeholders():
    assert "\n".join(update.problems()) == ""


def test_the_compiled_catalogs_are_current():
    """If not, run `python internal/locales/update.py`."""
    found = {path: path.read_bytes() for path in update.ROOT.glob("internal/locales/*/*.mo")}
    assert found == {po.with_suffix(".mo"): update.compiled(po) for po in update.CATALOGS}
