//! The engine. It does not know whether it is live or being replayed.

use std::sync::{Arc, Mutex};

use tickline::{Clock, Error, Result, Session, TimerId};

const SECOND_NS: i64 = 1_000_000_000;
/// An order that has not traded by then is withdrawn, so a late timer changes who trades.
const LIFE_NS: i64 = SECOND_NS / 4;

struct Order {
    id: i64,
    /// 1 to buy, -1 to sell.
    side: i64,
    price: i64,
    quantity: i64,
    expiry: TimerId,
}

#[derive(Default)]
struct Book {
    /// Oldest first.
    orders: Vec<Order>,
    last_id: i64,
    volume: i64,
    /// A hash of every trade, with the nanosecond at which it was made.
    trades: u64,
}

fn mix(hash: u64, numbers: [i64; 3]) -> u64 {
    numbers.iter().fold(hash, |hash, &number| {
        (hash ^ number as u64).wrapping_mul(0x100_0000_01b3)
    })
}

impl Book {
    /// The oldest of the best-priced orders on one side.
    fn best(&self, side: i64) -> Option<usize> {
        let on_side = (0..self.orders.len()).filter(|&index| self.orders[index].side == side);
        on_side.min_by_key(|&index| -side * self.orders[index].price)
    }

    fn hash(&self) -> u64 {
        self.orders.iter().fold(self.trades, |hash, order| {
            mix(hash, [order.id, order.price, order.quantity])
        })
    }
}

#[derive(Clone)]
pub struct Engine {
    session: Session,
    book: Arc<Mutex<Book>>,
}

impl Engine {
    pub fn start(session: &Session) -> Result<Self> {
        let engine = Self {
            session: session.clone(),
            book: Arc::default(),
        };
        let publisher = engine.clone();
        session.timer_every(SECOND_NS, move |planned_ns| publisher.publish(planned_ns))?;
        Ok(engine)
    }

    /// Takes a line such as `buy 5 101`: the side, the quantity and the price.
    pub fn handle(&self, line: &[u8]) -> Result<()> {
        let Some((side, mut quantity, price)) = parse(line) else {
            return Err(Error::InvalidInput(format!(
                "\"{}\" is not an order",
                line.escape_ascii()
            )));
        };
        self.session.input("order", line);
        let (now_ns, book) = (self.session.now_ns(), &mut *self.book.lock().unwrap());
        while let Some(index) = book.best(-side) {
            let resting = &mut book.orders[index];
            if quantity == 0 || side * (price - resting.price) < 0 {
                break;
            }
            let traded = quantity.min(resting.quantity);
            (quantity, resting.quantity) = (quantity - traded, resting.quantity - traded);
            book.volume += traded;
            book.trades = mix(book.trades, [now_ns, resting.price, traded]);
            if resting.quantity == 0 {
                self.session.cancel(book.orders.remove(index).expiry);
            }
        }
        if quantity > 0 {
            book.last_id += 1;
            let (id, shared) = (book.last_id, self.book.clone());
            let withdraw = move |_| shared.lock().unwrap().orders.retain(|order| order.id != id);
            let expiry = self.session.timer_at(now_ns + LIFE_NS, withdraw)?;
            book.orders.push(Order {
                id,
                side,
                price,
                quantity,
                expiry,
            });
        }
        Ok(())
    }

    fn publish(&self, planned_ns: i64) {
        let (late_ns, book) = (
            self.session.now_ns() - planned_ns,
            self.book.lock().unwrap(),
        );
        let [bid, ask] =
            [1, -1].map(|side| book.best(side).map_or(0, |index| book.orders[index].price));
        // A replay keeps a mismatch, and ends with it.
        let _ = self.session.checkpoint("book", book.hash());
        println!(
            "bid {bid} ask {ask} volume {} hash {:016x} late {late_ns}ns",
            book.volume,
            book.hash()
        );
    }
}

fn parse(line: &[u8]) -> Option<(i64, i64, i64)> {
    let mut words = str::from_utf8(line).ok()?.split_whitespace();
    let side = match words.next()? {
        "buy" => 1,
        "sell" => -1,
        _ => return None,
    };
    let mut number = || words.next()?.parse::<u16>().ok().map(i64::from);
    Some((side, number()?, number()?))
}
