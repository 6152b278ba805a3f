#include "client/hook/mpi/network_settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { VALUE_BYTES = 200 };

static const char *const names[] = {
    /* Open MPI */
    "OMPI_MCA_pml",
    "OMPI_MCA_btl",
    "OMPI_MCA_mtl",
    "OMPI_MCA_osc",
    "OMPI_MCA_btl_tcp_if_include",
    "OMPI_MCA_btl_tcp_if_exclude",
    "OMPI_MCA_btl_openib_if_include",
    "OMPI_MCA_btl_openib_if_exclude",
    "OMPI_MCA_btl_openib_allow_ib",
    "OMPI_MCA_btl_ofi_provider_include",
    "OMPI_MCA_btl_ofi_provider_exclude",
    "OMPI_MCA_mtl_ofi_provider_include",
    "OMPI_MCA_mtl_ofi_provider_exclude",
    "OMPI_MCA_pml_ucx_tls",
    "OMPI_MCA_pml_ucx_devices",
    /* Intel MPI */
    "I_MPI_FABRICS",
    "I_MPI_OFI_PROVIDER",
    "I_MPI_MULTIRAIL",
    /* MPICH, which takes each under two names */
    "MPIR_CVAR_CH4_NETMOD",
    "MPICH_CH4_NETMOD",
    "MPIR_CVAR_NEMESIS_NETMOD",
    "MPICH_NEMESIS_NETMOD",
    "MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE",
    "MPICH_NEMESIS_TCP_NETWORK_IFACE",
    "MPIR_CVAR_NETWORK_IFACE",
    "MPICH_NETWORK_IFACE",
    "MPIR_CVAR_OFI_USE_PROVIDER",
    "MPICH_OFI_USE_PROVIDER",
    "MPIR_CVAR_NOLOCAL",
    "MPICH_NOLOCAL",
    "MPIR_CVAR_NO_LOCAL",
    "MPICH_NO_LOCAL",
    /* Cray MPICH */
    "MPICH_OFI_NIC_POLICY",
    "MPICH_OFI_NIC_MAPPING",
    "MPICH_OFI_NUM_NICS",
    /* MVAPICH */
    "MV2_IBA_HCA",
    "MV2_NUM_HCAS",
    "MV2_NUM_PORTS",
    "MV2_DEFAULT_PORT",
    "MV2_USE_RoCE",
    "MVP_IBA_HCA",
    /* UCX */
    "UCX_TLS",
    "UCX_NET_DEVICES",
    /* libfabric */
    "FI_PROVIDER",
    "FI_TCP_IFACE",
    "FI_SOCKETS_IFACE",
    "FI_VERBS_IFACE",
    "FI_CXI_DEVICE_NAME",
    /* PSM */
    "PSM2_DEVICES",
    "PSM2_MULTIRAIL",
    "HFI_UNIT",
    "PSM3_DEVICES",
    "PSM3_NIC",
    "PSM3_HAL",
};

void network_settings(char *out, size_t size)
{
    *out = '\0';
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *value = getenv(names[i]);
        if (!value)
            continue;
        const size_t line = strcspn(value, "\n"), used = strlen(out);
        const size_t shown = line < VALUE_BYTES ? line : VALUE_BYTES;
        if ((size_t)snprintf(out + used, size - used, "%s=%.*s%s\n", names[i], (int)shown, value,
                             value[shown] ? "..." : "") >= size - used)
            out[used] = '\0';
    }
}
