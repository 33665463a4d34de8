#include "hal.h"
#include "board_channels.h" /* generated from the board's .dts */

#define SCALE 4

int battery_read(void)
{
    return hal_read(BATTERY_CHANNEL) / SCALE;
}
