"""The command `budget`, and budgets in a report."""

from support import samples, today

SETTINGS = f"""
timezone = "{today.NOON_ZONE}"
monthly_credits = 100

[[budgets]]
name = "daily"
credits = 10
period = "day"

[[budgets]]
tokens = 1000
period = "week"
each = "model"
"""


def test_a_spent_budget_fails_the_command_and_shows_in_reports(product):
    assert "No budget is set" in product.run("budget")
    product.configure(SETTINGS)
    samples.write_transcript(product.home, [today.line("a", 6), today.line("b", 6)])
    done = product.attempt("budget")
    assert done.returncode == 3
    assert "daily day 12.00 10.00 cr -2.00 120% spent" in " ".join(done.stdout.split())
    (state,) = product.json("budget", "tokens per model per week")["budgets"]
    assert (state["group"], state["used"]) == ("hy3", 220)
    assert product.attempt("budget", "dayly").returncode == 1

    report = product.json()
    assert [state["used"] for state in report["budgets"]] == [12, 12, 220]
    assert (report["allowance"]["credits"], report["allowance"]["left"]) == (100, 88)
    assert product.json("report", "--user", "alice")["allowance"] is None
    assert 'Budget "daily", today: 12.00 of 10.00 credits used, 2.00 over.' in product.run()
