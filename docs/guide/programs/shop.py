"""A web service that quotes prices, and keeps them up to date in a background thread."""
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

prices: dict[str, int] = {}
prices_lock = threading.Lock()


def ask_supplier() -> dict[str, int]:
    time.sleep(0.45)  # Stands in for a call to another company's slow API.
    return {"tea": 4, "coffee": 5}


def refresh_prices() -> None:
    while True:
        with prices_lock:
            prices.update(ask_supplier())
        time.sleep(0.05)


def look_up(item: str) -> int:
    with prices_lock:
        return prices.get(item, 0)


class Shop(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        price = look_up(self.path.lstrip("/"))
        self.send_response_only(200)
        self.end_headers()
        self.wfile.write(f"{price}\n".encode())


threading.Thread(target=refresh_prices, daemon=True).start()
HTTPServer(("127.0.0.1", 8321), Shop).serve_forever()
