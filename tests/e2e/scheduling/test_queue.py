"""Jobs that cannot run, and jobs that choose their nodes."""

from harness.site import Site


def test_a_job_that_cannot_run_says_why_and_blocks_nobody(site: Site) -> None:
    site.api.ensure_namespace("stranger")
    site.add_account("restricted", tiers=["scavenger"])
    site.add_tier("short", priority=200, defaultTimeLimit="1m", maxTimeLimit="1h")
    stuck = [
        (site.submit("a", tier="platinum"), "UnknownTier", "platinum"),
        (site.submit("b", user="stranger"), "NoAccount", "stranger"),
        (site.submit("c", user="restricted", tier="high"), "TierNotAllowed", "high"),
        (site.submit("d", tier="short", timeLimit="2h"), "TimeLimitTooLong", "1h"),
        (site.submit("e", tier="high", cpus=33), "TooLarge", "33"),
    ]
    # No change to the cluster could help this one, so it does not wait.
    hopeless = site.submit("f", tier="high", array={"indices": "9-1"})
    assert "9-1" in hopeless.wait("Failed", reason="InvalidSpec")["message"]
    for job, reason, named in stuck:
        assert named in job.wait("Pending", reason=reason)["message"]
    site.start("whole-cluster", tier="scavenger", nodes=2, cpus=32).finish()
    assert not any(job.has_started for job, _, _ in stuck)
    assert len({job.status["jobId"] for job, _, _ in stuck}) == len(stuck)


def test_a_job_starts_once_its_tier_and_account_exist(site: Site) -> None:
    site.api.ensure_namespace("late")
    job = site.submit("early", "echo ran", user="late", tier="platinum")
    job.wait("Pending")
    site.add_tier("platinum", priority=1)
    job.wait("Pending", reason="NoAccount")
    site.add_account("late")
    job.wait("Succeeded")
    assert job.output == "ran\n"


def test_a_job_starts_on_all_of_its_nodes_or_on_none(site: Site) -> None:
    occupant = site.start("occupant", memory="100Gi")
    pair = site.submit("pair", nodes=2, memory="100Gi")
    pair.wait("Pending", reason="Resources")
    assert not pair.has_started
    occupant.finish()
    assert pair.pid(rank=0) != pair.pid(rank=1)


def test_a_pool_that_can_never_fit_is_passed_over(site: Site) -> None:
    [job] = site.apply_example("sharing/pools.yaml")
    job.wait("Succeeded")
    assert job.output.strip() in site.cluster.nodes


def test_a_job_runs_only_in_its_pools(site: Site) -> None:
    site.configure_node("node-02", pool="fast")
    for pool, node in [("fast", "node-02"), ("compute", "node-01")]:
        job = site.submit(pool, "echo $GIVEWAY_NODE_NAME $SLURM_JOB_PARTITION", pools=["missing", pool])
        job.wait("Succeeded")
        assert job.output == f"{node} {pool}\n"


def test_a_node_selector_waits_for_its_label(site: Site) -> None:
    [job] = site.apply_example("hpc/node-selector.yaml")
    job.wait("Pending")
    assert not job.has_started
    site.cluster.kubectl("label", "computenode", "node-02", "disk=ssd")
    job.wait("Succeeded")
    assert job.output == "node-02\n"


def test_an_exclusive_job_shares_its_node_with_nobody(site: Site) -> None:
    earlier = site.start("earlier", on="node-01")
    alone = site.submit("alone", exclusive=True, on="node-01")
    alone.wait("Pending", reason="Resources")
    earlier.finish()
    later = site.submit("later", f"! kill -0 {alone.pid()}", on="node-01")
    later.wait("Pending", reason="Resources")
    alone.finish()
    later.wait("Succeeded")


def test_a_job_whose_time_is_in_lower_case_runs(site: Site) -> None:
    site.submit("lower", "true", notBefore="2020-01-01t00:00:00z").wait("Succeeded")
