//! The Rust runner: see `../README.md`.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tickline::{Class, Goal, Result, Rng, Scheduler, Timer, TimerId, time_after};

#[derive(Clone)]
struct Runner {
    clock: Scheduler,
    ids: Arc<Mutex<HashMap<String, TimerId>>>,
    reactions: Arc<Mutex<HashMap<String, Vec<String>>>>,
}

impl Runner {
    fn new(start_ns: i64) -> Self {
        Self {
            clock: Scheduler::new_virtual(start_ns).unwrap(),
            ids: Arc::default(),
            reactions: Arc::default(),
        }
    }

    fn timer(&self, name: &str, repeats: bool) -> Timer {
        let (runner, name) = (self.clone(), name.to_owned());
        Timer::call(move |planned_ns| {
            match repeats {
                true => println!("{name} {} {planned_ns}", runner.clock.now_ns()),
                false => println!("{name} {}", runner.clock.now_ns()),
            }
            let reactions = runner.reactions.lock().unwrap().remove(&name);
            reactions
                .into_iter()
                .flatten()
                .for_each(|line| runner.run(&line));
        })
    }

    fn run(&self, line: &str) {
        if self.perform(&line.split(' ').collect::<Vec<_>>()).is_err() {
            println!("error");
        }
    }

    fn perform(&self, words: &[&str]) -> Result<()> {
        let clock = &self.clock;
        let number = |word: &str| word.parse::<i64>().unwrap();
        let keep = |name: &str, id| {
            self.ids.lock().unwrap().insert(name.into(), id);
        };
        match *words {
            ["at", name, time] => keep(
                name,
                clock.arm(number(time), Class::Ordinary, self.timer(name, false))?,
            ),
            ["every", name, period] => keep(
                name,
                clock.arm_every(number(period), self.timer(name, true))?,
            ),
            ["at_wall", name, date] => keep(
                name,
                clock
                    .wall(None)?
                    .arm(number(date).into(), self.timer(name, false))?,
            ),
            ["on", name, ref command @ ..] => self
                .reactions
                .lock()
                .unwrap()
                .entry(name.into())
                .or_default()
                .push(command.join(" ")),
            ["cancel", name] => {
                clock.cancel(self.ids.lock().unwrap()[name]);
            }
            ["advance_to", time] => clock.advance_blocking(Goal::To(number(time)))?,
            ["suspend", length] => clock.advance_blocking(Goal::Suspend(time_after(
                clock.now_ns(),
                number(length).into(),
            )?))?,
            ["now"] => println!("now {}", clock.now_ns()),
            ["fault", ref fault @ ..] => clock.wall(None)?.apply(&fault.join(" ").parse()?)?,
            ["wall"] => println!("wall {}", clock.wall_ns()),
            ["host_fault", host, ref fault @ ..] => {
                clock.wall(host)?.apply(&fault.join(" ").parse()?)?
            }
            ["host_wall", host] => println!("wall {}", clock.wall(host)?.now_ns()),
            ["rng", seed, count] => {
                let mut rng = Rng::new(number(seed) as u64);
                let draws: Vec<_> = (0..number(count))
                    .map(|_| rng.next_u32().to_string())
                    .collect();
                println!("rng {}", draws.join(" "));
            }
            _ => panic!("unknown command: {words:?}"),
        }
        Ok(())
    }
}

fn main() {
    let mut runner = Runner::new(0);
    for line in std::io::stdin().lines().map(|line| line.unwrap()) {
        match line.strip_prefix("start ") {
            Some(start_ns) => runner = Runner::new(start_ns.parse().unwrap()),
            None => runner.run(&line),
        }
    }
}
