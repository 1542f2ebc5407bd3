#pragma once

#define MP_VERSION "0.1.0"
