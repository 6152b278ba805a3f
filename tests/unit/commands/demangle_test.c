#include "client/aggctl/symbols/demangle.h"

#include <criterion/criterion.h>

Test(demangle, names_lose_their_parameters_return_types_and_clones)
{
    static const char *const names[][2] = {
        {"_ZN9LAMMPS_NS9CommBrick12forward_commEi", "LAMMPS_NS::CommBrick::forward_comm"},
        {"_ZN12_GLOBAL__N_14swapEPFviE.cold", "(anonymous namespace)::swap"},
        {"_Z3sumIjEPKcT_", "sum<unsigned int>"},
        {"_ZZ4mainENKUlvE_clEv", "main::{lambda()#1}::operator()"},
        {"_ZN4GridltERKS_", "Grid::operator<"},
        {"__halo_MOD_swap.constprop.0", "halo::swap"},
        {"_ZNSs6appendEPKcm@@GLIBCXX_3.4", "std::string::append"},
        {"halo_mp_swap_", "halo::swap"},
        {"_QMhaloPswap", "halo::swap"},
        {"exchange.isra.0", "exchange"},
        {"_Zbroken", "_Zbroken"},
    };
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        char name[128];
        demangle(names[i][0], name, sizeof name);
        cr_expect_str_eq(name, names[i][1]);
    }
}
