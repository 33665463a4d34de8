"""Commands for operators."""

import sys

if sys.argv[1:] == ["check"]:
    from bookwell import startup

    startup.check()
elif sys.argv[1:] == ["remind"]:
    from bookwell import reminders

    reminders.send_all()
else:
    sys.exit("usage: manage.py check|remind")
