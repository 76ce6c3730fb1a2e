"""The brake, the pause switch and observe mode."""


def test_when_no_host_reports_none_is_fenced(site):
    site.start(4, host_failure={"fence_on_silence": True})
    hosts = [f"compute-{n}" for n in range(1, 5)]
    for name in hosts:
        site.hang(name)
    recoveries = [site.report(name) for name in hosts]

    for recovery in recoveries:
        site.awaits(recovery, "Most of the segment's hosts are down")
    site.until(
        lambda: (
            site.alarms() == [("outage", "")]
            and all(site.host(name)["down_since"] for name in hosts)
        )
    )

    # They come back one by one, and the later ones are not blamed for the outage.
    site.mend(hosts[0])
    site.ends(recoveries[0], "ignored")
    for name in hosts[1:]:
        site.mend(name)
    for recovery in recoveries:
        site.ends(recovery, "ignored")
    assert sum(map(site.power_offs, hosts)) == 0
    site.until(lambda: site.alarms() == [])


def test_past_the_limit_a_running_host_waits_for_an_operator(site):
    site.start(3)
    server = site.add_server("compute-2")
    site.cut("compute-1")
    site.ends(site.report("compute-1"))

    site.hang("compute-2")
    recovery = site.report("compute-2")

    site.awaits(recovery, "The brake holds the fence of compute-2")
    assert "recovery approve-fence compute-2`" in site.recovery(recovery)["awaiting"]
    assert ("brake", "") in site.alarms()
    assert site.is_on("compute-2")

    site.order(recovery, "approve_fence")
    site.ends(recovery)
    site.assert_moved(server, source="compute-2")
    site.until(lambda: ("brake", "") not in site.alarms())


def test_the_budget_is_taken_once_and_a_host_that_is_off_needs_none(simulated, either_database):
    # Nova is slow to call hosts down, so only our own count can stop the second fence.
    simulated.cloud.compute.is_up = lambda host: not host.forced_down
    site = simulated.start(8, host_failure={"max_down_percent": 10}, **either_database)
    site.deployment.start("engine")
    site.prove_links()
    hung = ["compute-1", "compute-2", "compute-3"]
    for name in hung:
        site.hang(name)
    recoveries = [site.report(name) for name in hung]

    def states():
        found = [site.recovery(uuid) for uuid in recoveries]
        return sorted((each["awaiting"] or each["status"])[:15] for each in found)

    site.until(lambda: states() == ["The brake holds", "The brake holds", "finished"])
    assert sum(map(site.is_on, hung)) == 2

    site.cut("compute-4")
    site.ends(site.report("compute-4"))


def test_a_paused_segment_holds_a_recovery_until_it_is_resumed(site):
    site.start().configure(paused=True)
    server = site.add_server("compute-1")
    site.cut("compute-1")
    recovery = site.report("compute-1")

    site.awaits(recovery, "paused")
    assert site.power_offs("compute-1") == 0

    site.configure(paused=False)
    site.ends(recovery)
    site.assert_moved(server)


def test_an_observing_segment_records_what_it_would_do_once(site):
    site.start().configure(observe=True)
    server = site.add_server("compute-1")

    site.cut("compute-1")

    message = site.ends(site.detected("compute-1"), "ignored")["message"]
    assert "would have fenced the host and moved its servers" in message
    assert site.power_offs("compute-1") == 0
    assert not site.host("compute-1")["on_maintenance"]
    assert site.service("compute-1")["status"] == "enabled"

    site.configure(observe=False)
    site.ends(site.detected("compute-1", count=2))
    site.assert_moved(server)
    assert len(site.recoveries("compute-1")) == 2
