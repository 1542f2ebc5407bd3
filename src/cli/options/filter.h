/* The options that narrow a report. --pid, --tid and --cpu share their fields with recording. */
#pragma once

#include "cli/options/record.h"

mp_option_parser mp_parse_names, mp_parse_comms;
