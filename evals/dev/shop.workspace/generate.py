"""Writes the bulky files. Each case's setup runs this, and deletes it."""

from pathlib import Path


def put(name, lines):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("".join(f"{line}\n" for line in lines), "utf-8")


log = []
for n in range(640):
    stamp = f"2025-03-10 {9 + n // 120:02}:{n // 2 % 60:02}:{n * 17 % 30 + n % 2 * 30:02}"
    if n == 417:
        log.append(f"{stamp} ERROR order=5417 failed in shop/shipping.py: KeyError 'postcode'")
    elif n % 23 == 5:
        log.append(f"{stamp} WARN order={5000 + n} slow query, {900 + n} ms")
    else:
        log.append(f"{stamp} INFO order={5000 + n} placed in {20 + n * 7 % 90} ms")
put("logs/app.log", log)

first, last = ["Ada", "Ben", "Cleo", "Dina", "Emil", "Faye"], ["Roth", "Silva", "Tran", "Ueda", "Voss"]
people = [f"{a} {b}" for a in first for b in last]
rows = [f"C{100 + n},{name},{name.lower().replace(' ', '.')}@example.com" for n, name in enumerate(people)]
put("data/customers.csv", ["id,name,email", *rows])
states = ["shipped", "shipped", "paid", "shipped", "refunded", "shipped", "paid"]
rows = [f"{5000 + n},C{100 + n * n % 29},{states[n % 7]},{500 + n * 137 % 9000}" for n in range(283)]
put("data/orders.csv", ["order,customer,status,cents", *rows])

for n, table in enumerate(["customers", "products", "orders", "wishes", "coupons", "cards"], 1):
    put(f"migrations/{n:03}_{table}.sql", [f"CREATE TABLE {table} (id serial PRIMARY KEY, created date);"])
for page in ["home", "product", "cart", "checkout", "account"]:
    put(f"templates/{page}.html", [f"<h1>{page.title()}</h1>", "<main>{{ content }}</main>"])
