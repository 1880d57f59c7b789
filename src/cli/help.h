#ifndef CLI_HELP_H
#define CLI_HELP_H

#include <stdio.h>

#include "command.h"

void print_overview(FILE *out);
void print_command_help(FILE *out, const command *c);

#endif
