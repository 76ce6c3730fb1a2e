"""The alarms that tell, before any failure, that one would not be recovered."""

GIB = 1024


def test_a_segment_that_loses_its_room_for_failures_has_an_alarm(simulated, run):
    for name in ("c1", "c2", "c3"):
        simulated.plug_in(name, memory_mb=8 * GIB)
        simulated.add_server(name, memory_mb=4 * GIB, name=f"on-{name}")
    simulated.add_server("c1", memory_mb=0, extra_specs={"hw:tpm_version": "2.0"})
    site = simulated.start(
        ["c1", "c2", "c3"],
        linked=False,
        host_failure={"room_check_interval": 0.3},
        monitoring={"cache_time": 0},
    )

    def await_gauges(survivable, wanted):
        lines = {
            f'baremetal_ha_{name}{{segment="rack"}} {value:.1f}'
            for name, value in (
                ("failures_survivable", survivable),
                ("failures_to_survive", wanted),
                ("servers_pinned", 1),
            )
        }
        site.until(lambda: lines <= set(site.api.send("GET", "/metrics").text.splitlines()))

    await_gauges(1, 1)
    assert site.alarms() == []

    assert run("segment set rack --survive-failures 2 --url", site.ha.url).status == 0
    assert "no room for 2 host failures. If c1 and c2 fail, 1 server" in site.await_alarm("no room")
    await_gauges(1, 2)
    told = run("segment capacity rack --url", site.ha.url)
    assert (told.status, "There is no room for 2 host failures." in told.out) == (3, True)

    site.configure(survive_failures=1)
    site.until(lambda: site.alarms() == [])
    site.cloud.add_server("c2", memory_mb=GIB)
    site.cloud.add_server("c3", memory_mb=GIB)
    assert "on-c1 (no host has room for it" in site.await_alarm("no room")
    site.configure(survive_failures=0)
    site.until(lambda: site.alarms() == [])
    site.assert_nothing_was_done()


def test_every_host_that_has_servers_and_no_segment_is_named(simulated, run):
    for name in ("busy-1", "busy-2", "lab-1", "metal", "empty"):
        simulated.plug_in(name)
        if name != "empty":
            simulated.add_server(name)
    simulated.cloud.hosts["metal"].hypervisor_type = "ironic"
    options = {"unprotected_check_interval": 0.2, "unprotected_hosts": "lab-*"}
    site = simulated.start(0, host_failure=options)

    assert "are in no segment: busy-1, busy-2." in site.await_alarm("hosts unprotected")
    status = run("status --url", site.ha.url, "--baremetal-url", site.api.url)
    assert (status.status, "busy-1, busy-2" in status.out) == (3, True)

    site.enroll("busy-1")
    site.until(lambda: "in no segment: busy-2." in site.await_alarm("hosts unprotected"))
    site.enroll("busy-2")
    site.until(lambda: site.alarms() == [])
