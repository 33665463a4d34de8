#include "hal.h"
#include "board_channels.h" /* generated from the board's .dts */

#define SCALE 9

int vane_read(void)
{
    return hal_read(VANE_CHANNEL) / SCALE;
}
