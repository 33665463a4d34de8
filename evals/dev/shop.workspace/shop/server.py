"""Reads the settings, and says where the shop would listen."""

import configparser

settings = configparser.ConfigParser()
settings.read("config/base.ini")
print("listening on", settings.getint("server", "port"))
