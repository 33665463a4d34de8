include defconfig

CC = arm-none-eabi-gcc
CFLAGS = -Os -Wall -Iinclude
OBJECTS = $(patsubst %.c,%.o,$(wildcard src/*.c drivers/*.c))

gust.elf: $(OBJECTS)
	$(CC) -T link/gust.ld -o $@ $^
