/* pcontrol.h - MPI_Pcontrol. */
#pragma once

/* Looks up where it leads, for the reason that next_symbol_bind has. */
void pcontrol_bind(void);
