"""Runs the C++ client's tests that need a real API server."""

import re

from harness.cluster import BUILD, Cluster, run


def test_the_client_against_a_real_api_server(control_plane: Cluster) -> None:
    env = {**control_plane.env, "GIVEWAY_TEST_KUBECONFIG": control_plane.env["KUBECONFIG"]}
    report = run(BUILD / "tests/bin/kube_cluster_test", env=env)
    assert re.search(r"\[  PASSED  \] [1-9]", report) and "SKIPPED" not in report
