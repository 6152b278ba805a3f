#include "client/launch/launch.h"

#include <criterion/criterion.h>
#include <stdlib.h>

static void clear(void)
{
    clearenv();
}

TestSuite(launch, .init = clear);

static struct launch with(const char *name, const char *value)
{
    struct launch launch;
    setenv(name, value, 1);
    launch_identify(&launch);
    return launch;
}

Test(launch, the_user_names_the_job_before_the_scheduler_does)
{
    cr_assert_str_eq(with("SLURM_JOB_ID", "1240").job, "1240");
    with("SLURM_ARRAY_JOB_ID", "1234");
    cr_assert_str_eq(with("SLURM_ARRAY_TASK_ID", "7").job, "1234_7");
    cr_assert_str_eq(with("MPIWATCH_JOB", "  ").job, "1234_7");
    cr_assert_str_eq(with("MPIWATCH_JOB", " mine\r\n").job, "mine");
}

Test(launch, a_spawned_world_is_another_run_of_the_same_job)
{
    with("OMPI_MCA_orte_precondition_transports", "12ab-34cd");
    const struct launch parent = with("PMIX_NAMESPACE", "1001");
    const struct launch child = with("PMIX_NAMESPACE", "1002");
    cr_assert_str_eq(parent.job, child.job);
    cr_assert_neq(parent.key, child.key);
    cr_assert_neq(with("OMPI_MCA_orte_precondition_transports", "ffff-0000").key, child.key);
}

Test(launch, open_mpi_5_numbers_the_worlds_of_one_launcher)
{
    const struct launch parent = with("PMIX_NAMESPACE", "prterun-node1-7002@1");
    const struct launch child = with("PMIX_NAMESPACE", "prterun-node1-7002@2");
    cr_assert_str_eq(parent.job, child.job);
    cr_assert_neq(parent.key, child.key);
    cr_assert_str_neq(with("PMIX_NAMESPACE", "prterun-node1-7003@1").job, parent.job);
}

Test(launch, intels_hydra_names_its_launch_and_numbers_its_worlds)
{
    with("PMI_FD", "9");
    with("I_MPI_HYDRA_UUID", "3e1b0000-1adb-35c2-eb63-0600f72b2e78");
    const struct launch parent = with("HYDRA_BSTRAP_PGID", "0");
    const struct launch child = with("HYDRA_BSTRAP_PGID", "1");
    cr_assert_not(parent.guessed);
    cr_assert_str_eq(parent.job, child.job);
    cr_assert_neq(parent.key, child.key);
}

Test(launch, steps_on_a_cray_share_their_pmi_jobid)
{
    with("SLURM_JOB_ID", "1240");
    with("PMI_JOBID", "1240");
    const struct launch first = with("PALS_APID", "1240.0");
    cr_assert_eq(with("PALS_NODEID", "1").key, first.key);
    cr_assert_neq(with("PALS_APID", "1240.1").key, first.key);
}

Test(launch, flux_may_pass_on_the_names_of_the_step_that_started_it)
{
    with("PALS_APID", "1240.0");
    const struct launch first = with("FLUX_JOB_ID", "fA");
    cr_assert_neq(with("FLUX_JOB_ID", "fB").key, first.key);
}

Test(launch, the_step_around_a_launcher_does_not_split_its_ranks)
{
    const struct launch head = with("PMIX_NAMESPACE", "1001");
    cr_assert_eq(with("SLURM_STEP_ID", "0").key, head.key);
}

Test(launch, without_a_launcher_the_grouping_is_a_guess)
{
    struct launch launch = with("HOME", "/");
    struct launch other = launch;
    cr_assert(launch.guessed);
    launch_make_single(&launch, 1);
    launch_make_single(&other, 2);
    cr_assert_not(launch.guessed);
    cr_assert_str_neq(launch.job, other.job);
}
