import Charts
import EdgeAttn
import SwiftUI
import UIKit

@MainActor
struct BenchmarkScreen: View {
    @State private var sustainSeconds = 0.0
    @State private var running = false
    @State private var rows: [Row] = []
    @State private var exported: URL?
    @State private var failure: String?

    var body: some View {
        List {
            Section {
                Picker("Duration", selection: $sustainSeconds) {
                    Text("Quick").tag(0.0)
                    Text("Sustained, 1 minute each").tag(60.0)
                    Text("Sustained, 5 minutes each").tag(300.0)
                }
                .disabled(running)
                Button(running ? "Stop" : "Measure") { running.toggle() }
                if let exported { ShareLink("Share the rows as JSON", item: exported) }
                if let failure { Text(failure).foregroundColor(.red) }
            }
            ForEach(Array(rows.enumerated()), id: \.offset) { RowView(row: $0.element) }
            if running { ProgressView() }
        }
        .task(id: running) {
            // A phone that locks its screen suspends the app.
            UIApplication.shared.isIdleTimerDisabled = running
            if running { await measure() }
        }
    }

    private func measure() async {
        (rows, exported, failure) = ([], nil, nil)
        var benchmark = Benchmark()
        benchmark.sustainSeconds = sustainSeconds
        do {
            for try await row in try benchmark.rows(modelFolder) {
                rows.append(row)
                let file = URL.documentsDirectory.appendingPathComponent("rows.json")
                try Row.json(rows).write(to: file, options: .atomic)
                exported = file
            }
        } catch {
            failure = error.localizedDescription
        }
        running = false
        UIApplication.shared.isIdleTimerDisabled = false
    }
}

private struct RowView: View {
    let row: Row

    var body: some View {
        Section("\(row.file) · \(ComputeUnits(rawValue: row.backend)?.title ?? row.backend)") {
            LabeledContent("Golden check", value: row.verified == true ? "Verified" : "Not verified")
            LabeledContent("p50 / p90", value: "\(ms(row.p50Ms)) / \(ms(row.p90Ms))")
            LabeledContent("Load / first run", value: "\(ms(row.loadMs)) / \(ms(row.firstRunMs))")
            LabeledContent("Thermal state", value: row.thermal ?? "–")
            if !row.timeline.isEmpty {
                Chart(row.timeline, id: \.seconds) { window in
                    LineMark(x: .value("Seconds", window.seconds), y: .value("p50, ms", window.p50Ms))
                }
                .frame(height: 120)
            }
            if let note = row.note { Text(note).font(.footnote).foregroundColor(.secondary) }
        }
    }

    private func ms(_ value: Double?) -> String {
        value.map { String(format: "%.2f ms", $0) } ?? "–"
    }
}
