//! One meter that records into several providers.
//!
//! OTLP and Prometheus cannot share a provider: views apply to all of its readers, and Prometheus
//! cannot take the exponential histograms that OTLP gets.

use std::sync::Arc;

use opentelemetry::KeyValue;
use opentelemetry::metrics::{
    AsyncInstrumentBuilder, BoundSyncInstrument, Counter, Gauge, Histogram, HistogramBuilder,
    InstrumentBuilder, InstrumentProvider, Meter, ObservableCounter, ObservableGauge,
    ObservableUpDownCounter, SyncInstrument, UpDownCounter,
};

/// Joins meters into one. With none, its instruments do nothing.
pub(super) fn join(meters: Vec<Meter>) -> Meter {
    match <[Meter; 1]>::try_from(meters) {
        Ok([only]) => only,
        Err(meters) => Meter::new(Arc::new(Meters(meters))),
    }
}

struct Meters(Vec<Meter>);

/// The same instrument on each meter. The API's instruments share no trait, hence the functions.
struct Instruments<I, T> {
    each: Vec<I>,
    measure: fn(&I, T, &[KeyValue]),
    bind: fn(&I, &[KeyValue]) -> Bound<T>,
}

type Bound<T> = Box<dyn Fn(T) + Send + Sync>;

impl<I: Send + Sync, T: Copy + 'static> SyncInstrument<T> for Instruments<I, T> {
    fn measure(&self, value: T, attributes: &[KeyValue]) {
        for instrument in &self.each {
            (self.measure)(instrument, value, attributes);
        }
    }

    fn bind(&self, attributes: &[KeyValue]) -> Box<dyn BoundSyncInstrument<T> + Send + Sync> {
        let each = self.each.iter().map(|one| (self.bind)(one, attributes));
        Box::new(BoundInstruments(each.collect()))
    }
}

struct BoundInstruments<T>(Vec<Bound<T>>);

impl<T: Copy> BoundSyncInstrument<T> for BoundInstruments<T> {
    fn measure(&self, value: T) {
        self.0.iter().for_each(|measure| measure(value));
    }
}

/// Starts on `$meter` the instrument that `$original` describes.
macro_rules! copy_of {
    ($original:ident, $meter:ident . $make:ident $(, $field:ident)*) => {{
        let mut copy = $meter.$make($original.name.clone());
        copy.description = $original.description.clone();
        copy.unit = $original.unit.clone();
        $(copy.$field = $original.$field.clone();)*
        copy
    }};
}

macro_rules! recorded {
    ($($make:ident: $builder:ident<$kind:ident<$number:ty>>, $measure:ident $(, $field:ident)*;)*) => {$(
        fn $make(&self, original: $builder<'_, $kind<$number>>) -> $kind<$number> {
            let copy = |meter: &Meter| copy_of!(original, meter.$make $(, $field)*).build();
            $kind::new(Arc::new(Instruments {
                each: self.0.iter().map(copy).collect(),
                measure: $kind::$measure,
                bind: |instrument, attributes| {
                    let bound = instrument.bind(attributes);
                    Box::new(move |value| bound.$measure(value))
                },
            }))
        }
    )*};
}

macro_rules! observed {
    ($($make:ident: $kind:ident<$number:ty>;)*) => {$(
        fn $make(
            &self,
            original: AsyncInstrumentBuilder<'_, $kind<$number>, $number>,
        ) -> $kind<$number> {
            let callbacks = Arc::new(original.callbacks);
            for meter in &self.0 {
                let callbacks = Arc::clone(&callbacks);
                copy_of!(original, meter.$make)
                    .with_callback(move |observer| callbacks.iter().for_each(|call| call(observer)))
                    .build();
            }
            $kind::new()
        }
    )*};
}

impl InstrumentProvider for Meters {
    recorded! {
        u64_counter: InstrumentBuilder<Counter<u64>>, add;
        f64_counter: InstrumentBuilder<Counter<f64>>, add;
        i64_up_down_counter: InstrumentBuilder<UpDownCounter<i64>>, add;
        f64_up_down_counter: InstrumentBuilder<UpDownCounter<f64>>, add;
        u64_gauge: InstrumentBuilder<Gauge<u64>>, record;
        i64_gauge: InstrumentBuilder<Gauge<i64>>, record;
        f64_gauge: InstrumentBuilder<Gauge<f64>>, record;
        u64_histogram: HistogramBuilder<Histogram<u64>>, record, boundaries;
        f64_histogram: HistogramBuilder<Histogram<f64>>, record, boundaries;
    }

    observed! {
        u64_observable_counter: ObservableCounter<u64>;
        f64_observable_counter: ObservableCounter<f64>;
        i64_observable_up_down_counter: ObservableUpDownCounter<i64>;
        f64_observable_up_down_counter: ObservableUpDownCounter<f64>;
        u64_observable_gauge: ObservableGauge<u64>;
        i64_observable_gauge: ObservableGauge<i64>;
        f64_observable_gauge: ObservableGauge<f64>;
    }
}
