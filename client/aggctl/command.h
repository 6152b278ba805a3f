/* command.h - aggctl's commands. Each takes its own name as argv[0]. A failure is described in
 * err, unless it has been logged already. */
#pragma once

#include "common/error.h"

enum exit_status command_run(int argc, char **argv, struct error *err);
enum exit_status command_query(int argc, char **argv, struct error *err);
enum exit_status command_report(int argc, char **argv, struct error *err);
enum exit_status command_compare(int argc, char **argv, struct error *err);
enum exit_status command_project(int argc, char **argv, struct error *err);
enum exit_status command_trace(int argc, char **argv, struct error *err);
enum exit_status command_jobs(int argc, char **argv, struct error *err);
enum exit_status command_top(int argc, char **argv, struct error *err);
enum exit_status command_status(int argc, char **argv, struct error *err);
enum exit_status command_import(int argc, char **argv, struct error *err);
enum exit_status command_export(int argc, char **argv, struct error *err);
enum exit_status command_backup(int argc, char **argv, struct error *err);
enum exit_status command_token(int argc, char **argv, struct error *err);
enum exit_status command_certs(int argc, char **argv, struct error *err);
