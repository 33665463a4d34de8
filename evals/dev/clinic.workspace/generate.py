"""Writes the bulky files. Each case's setup runs this, and deletes it."""

from pathlib import Path


def put(name, lines):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("".join(f"{line}\n" for line in lines), "utf-8")


surnames = "Abreu Borges Couto Duarte Esteves Falcao Gomes Horta Leal Matos Neves Pires".split()
fields = ["cardiology", "dermatology", "paediatrics"]
rows = [f"D{31 + n},{name},{fields[n % 3]},{201 + n * 7}" for n, name in enumerate(surnames)]
put("exports/doctors.csv", ["doctor_id,surname,field,room", *rows])
rows = []
for n in range(371):
    status = "no_show" if n % 11 == 4 else "cancelled" if n % 8 == 1 else "attended"
    rows.append(f"B{8000 + n},2025-05-{1 + n // 13:02},D{31 + n * n % 13 % 12},{status}")
put("exports/bookings.csv", ["booking,date,doctor_id,status", *rows])

api, worker = [], []
for n in range(580):
    stamp, job = f"2025-05-20T{8 + n // 60:02}:{n % 60:02}:{n * 11 % 60:02}Z", f"j{n * 7919 % 65536:04x}"
    api.append(f"{stamp} POST /invoices/{2200 + n} {500 if n == 391 else 201} job={job}")
    if n == 391:
        worker.append(f"{stamp} {job} aborted: the font NotoSerif is not installed")
    elif n % 97 == 12:
        worker.append(f"{stamp} {job} aborted once: printer queue busy; done on the second try")
    else:
        worker.append(f"{stamp} {job} done in {110 + n * 31 % 400} ms")
put("logs/api.log", api)
put("logs/worker.log", worker)
for code, word in {"en": "Reminder", "pt": "Lembrete", "es": "Recordatorio", "fr": "Rappel"}.items():
    put(f"messages/{code}.txt", [f"{word}: {{date}} {{time}}, {{clinic}}"])
