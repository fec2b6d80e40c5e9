import EdgeAttn
import SwiftUI

@MainActor
struct SegmentView: View {
    let workspace: Workspace
    let model: EdgeModel
    let shown: Workspace.Shown
    @State private var colours: CGImage?
    @State private var areas: [LabelMap.Area] = []

    var body: some View {
        VStack(spacing: 8) {
            Image(decorative: shown.image, scale: 1).resizable().scaledToFit()
                .overlay {
                    if let colours { Image(decorative: colours, scale: 1).interpolation(.none).resizable().opacity(0.5) }
                }
                .frame(maxHeight: .infinity)
            Legend(entries: areas.map { Legend.Entry(id: $0.index, text: $0.label + String(format: " %.1f%%", 100 * $0.share)) })
        }
        .task(id: "\(shown.id) \(model.units)") {
            (colours, areas) = (nil, [])
            await workspace.perform {
                let map = try await model.segment(shown.photo)
                let image = try await Photo(map).cgImage()
                if !Task.isCancelled { (colours, areas) = (image, map.areas) }
            }
        }
    }
}
