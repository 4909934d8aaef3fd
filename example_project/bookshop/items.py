from dataclasses import dataclass
from decimal import Decimal


@dataclass
class Book:
    number: int
    title: str
    genre: str
    price: Decimal
    worker: str
