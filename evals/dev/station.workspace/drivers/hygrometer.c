#include "hal.h"
#include "board_channels.h" /* generated from the board's .dts */

#define SCALE 5

int hygrometer_read(void)
{
    return hal_read(HYGROMETER_CHANNEL) / SCALE;
}
