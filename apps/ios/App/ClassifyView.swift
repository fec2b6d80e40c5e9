import EdgeAttn
import SwiftUI

@MainActor
struct ClassifyView: View {
    let workspace: Workspace
    let model: EdgeModel
    let shown: Workspace.Shown
    @State private var scores: [Classification] = []

    var body: some View {
        VStack(spacing: 8) {
            Image(decorative: shown.image, scale: 1).resizable().scaledToFit().frame(maxHeight: .infinity)
            ForEach(scores, id: \.self) { item in
                ProgressView(value: min(1, max(0, Double(item.score)))) {
                    LabeledContent(item.label, value: String(format: "%.1f%%", 100 * item.score))
                }
            }
        }
        .task(id: "\(shown.id) \(model.units)") {
            scores = []
            await workspace.perform {
                let all = try await model.classify(shown.photo)
                if !Task.isCancelled { scores = Array(all.prefix(5)) }
            }
        }
    }
}
