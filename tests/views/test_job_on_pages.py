"""The whole job on the page of a run, and over the runs of a dashboard."""

import re

from playwright.sync_api import expect

from support.browser import painted
from support.timed_jobs import COLD, OLD_SUMMARY, Job, add_jobs, add_old_summary
from support.traces import WALL_NS
from support.views import HOSTILE_NAMES

STALLS = {20: 300, 50: 400, 80: 300}


def cells(page, table, title):
    texts = page.locator(f"#{table} td[data-title='{title}']").all_inner_texts()
    return [" ".join(text.split()) for text in texts]


def test_a_view_opens_on_the_jobs_parts(show, tmp_path):
    job = Job(start_up=COLD, before_cuda=3000, stalls=STALLS, evaluate_every=25, shut_down=780)
    page = show(job.write(tmp_path / "trace"), command="view")
    expect(page.locator("main section").first).to_have_id("job")
    expect(page.locator("#job h2")).to_have_text("The job took 16 s, with a goodput of 12.5%")
    expect(page.locator("#job .legend > span")).to_have_text(
        [re.compile(part) for part in (r"Start-up 12\ss \(75.1%\)", r"Steps 2\ss", r"Evaluation 200\sms",
                                       r"Stalls 1\ss", r"Shut-down 780\sms")]
    )  # fmt: skip
    bar, start_up = (
        page.locator(f"#job .stacked{inner}").bounding_box() for inner in ("", " .part-start_up")
    )
    assert round(start_up["width"] / bar["width"], 2) == 0.75
    assert cells(page, "start-up", "Time")[:4] == ["6 s", "3 s", "2 s", "1 s"]
    inductor, before_cuda, *_ = cells(page, "start-up", "Start-up by cause")
    assert inductor.startswith("compiling with Inductor, in prepare (train.py:12)")
    assert inductor.endswith("prepare_12()") and before_cuda == "before CUDA started"


def test_slow_steps_are_grouped_by_cause_and_lead_to_their_timeline(show, tmp_path):
    job = Job(stalls=STALLS, stalling_function=HOSTILE_NAMES[0])
    page = show(job.write(tmp_path / "trace"), command="view")
    assert cells(page, "stalls", "Cause")[0].startswith(f"host code in {HOSTILE_NAMES[0][:20]}")
    figures = [cells(page, "stalls", title) for title in ("Steps", "Extra time", "Longest", "Period")]
    assert figures == [["3"], ["1 s"], ["400 ms"], ["every 30 steps"]]
    page.locator("#job summary").click()
    expect(page.locator("#job details tbody tr").first).to_contain_text("Stalls")
    assert page.evaluate("window.injected") is None
    expect(page.locator("#stalls td a")).to_have_text("50")
    page.locator("#stalls td a").click()
    expect(page.locator("#timeline header")).to_contain_text("step 50")


def test_a_view_lists_restarts(show, tmp_path):
    Job(exit_status=1).write(tmp_path / "trace", run="one", pid=1)
    Job().write(tmp_path / "trace", run="one", pid=2, wall_ns=WALL_NS + 10**10)
    page = show(tmp_path / "trace", command="view")
    expect(page.locator("#restarts p")).to_have_text(re.compile(r"Restart 1, at 3\.52 s, lost 8\.00 s"))


def test_the_view_of_an_old_summary_says_that_it_lacks_the_job(show):
    page = show(OLD_SUMMARY, command="view")
    expect(page.locator("#job, #stalls")).to_have_count(0)
    expect(page.locator("#lacks")).to_contain_text("would add the parts of the whole job")


def test_a_dashboard_has_each_runs_job_and_none_for_an_old_summary(show, history):
    add_old_summary(history)

    add_jobs(history, Job(), Job(start_up=COLD, stalls=STALLS), first=3000)
    page = show(history)
    titles = "Goodput", "Start-up", "Stalls"
    assert [cells(page, "workloads", title) for title in titles] == [["16.6%"], ["9.02 s"], ["1 s"]]
    page.locator("#workloads a.row").click()
    expect(page.locator("#job h2")).to_contain_text("The job took 12 s after CUDA started")
    expect(page.locator("#start-up tbody tr").first).to_contain_text("compiling with Inductor")
    expect(page.locator("#job-trends")).to_contain_text("The job is unknown for 1 run")
    painted(page)
    page.locator("#job-trends [aria-label='Start-up']").focus()
    for key, value in [("End", r"9\.02\d?\ss"), ("ArrowLeft", r"1\.52\d?\ss"), ("Home", "No value")]:
        page.keyboard.press(key)
        expect(page.locator("#tooltip strong")).to_have_text(re.compile(value))
    page.get_by_role("link", name="Runs").click()
    expect(page.locator("#runs")).to_be_visible()
    assert [cells(page, "runs", title) for title in titles] == [
        ["16.6%", "56.8%", "unknown"],
        ["9.02 s", "1.52 s", "unknown"],
        ["1 s", "0", "unknown"],
    ]
