from buddyledger.exporter.backoff import Backoff


def test_pauses_double_up_to_a_minute_and_start_again_after_a_success():
    backoff = Backoff()
    for longest in (1, 2, 4, 8, 16, 32, *[60] * 2000):
        assert longest / 2 <= backoff.next_pause() <= longest
    backoff.reset()
    assert backoff.next_pause() <= 1


def test_a_destination_may_ask_for_up_to_an_hour():
    assert Backoff().next_pause(300) == 300
    assert Backoff().next_pause(float("inf")) == 3600
